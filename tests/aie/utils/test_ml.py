import pytest

from aie.utils.ml import CSVLogger
from tilewright import TilewrightError


def test_a_log_keeps_the_columns_of_its_first_row_across_openings(tmp_path):
    path = tmp_path / "log.csv"
    with CSVLogger(path, sep=";") as log:
        log.append({"step": 1, "loss": 0.5})
        assert path.read_text().splitlines() == ["step;loss", "1;0.5"]
    again = CSVLogger(path, sep=";")
    again.append({"unknown": 7, "loss": "a;b"})
    assert path.read_text().splitlines()[2:] == ['-;"a;b"']
    with pytest.raises(TilewrightError, match="columns already"):
        again.set_columns(["other"])
