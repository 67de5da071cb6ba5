import pytest

from tilewright import cli


@pytest.fixture(autouse=True)
def quiet(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_PROGRESS", "0")


@pytest.mark.parametrize("dtype", ["int8", "int16", "bf16"])
def test_the_demo_matches_numpy_on_the_whole_array(npu, dtype, capsys):
    assert cli.main(["demo", "--size", "300", "--dtype", dtype]) == 0
    output = capsys.readouterr().out
    assert f"on {16 if npu == 'npu1' else 32} cores of a simulated {npu}" in output
    assert "PASS" in output


def test_the_demo_notices_a_wrong_element():
    from tilewright.demo.problem import Problem

    problem = Problem(300, "int16")
    problem.run()
    problem.inputs[0][5, 7] += 1
    assert problem.wrong_elements() > 250


def test_a_size_out_of_range_is_wrong_usage(capsys):
    assert cli.main(["demo", "--size", "0"]) == 2
    assert "must be from 1 to" in capsys.readouterr().err


def test_tiles_of_another_shape_give_the_same_product():
    from tilewright.demo.problem import Problem

    problem = Problem(128, "int16")
    problem.run(tile_m=16, tile_k=128, tile_n=32)
    assert problem.wrong_elements() == 0
