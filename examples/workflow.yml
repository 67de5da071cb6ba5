# Tests NPU designs on GitHub's ordinary runners. Copy it to .github/workflows/npu.yml.
# requirements.txt names pytest, and Tilewright by its wheel or repository.
name: NPU tests
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        device: [npu1, npu2]
    env:
      TILEWRIGHT_DEVICE: ${{ matrix.device }}
      TILEWRIGHT_STRICT: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - run: pytest
