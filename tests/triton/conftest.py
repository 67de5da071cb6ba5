import pytest

import tilewright.triton as npu


@pytest.fixture
def active(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    npu.activate()
