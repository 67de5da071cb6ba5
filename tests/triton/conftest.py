import pytest

import tilewright.triton as npu


@pytest.fixture
def active(monkeypatch, tmp_path):
    """Strict, since a warning about a generated design is a fault of the generator."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TILEWRIGHT_STRICT", "1")
    npu.activate()
