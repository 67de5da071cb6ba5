"""The choice of points, on costs that need no design."""

import pytest

from tilewright.tuning.search import next_points


def search(sizes, budget, cost):
    tried = []
    while batch := next_points(sizes, budget, tried, sorted(filter(cost, tried), key=cost)):
        tried += batch
    return tried


@pytest.mark.parametrize("budget", [None, 1, 5, 11, 12, 99])
@pytest.mark.parametrize("cost", [sum, lambda point: None])
def test_the_budget_is_spent_exactly_and_on_no_point_twice(budget, cost):
    tried = search([3, 4], budget, cost)
    assert len(tried) == len(set(tried)) == min(12, budget or 12)


def test_a_tenth_of_a_smooth_space_is_enough_to_find_its_best_point():
    def cost(point):
        return 1 + sum((at - best) ** 2 for at, best in zip(point, (7, 2, 5), strict=True))

    assert (7, 2, 5) in search([10, 10, 10], 100, cost)


def test_a_huge_space_is_never_listed():
    assert len(search([1000] * 10, 20, sum)) == 20
