name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { api: gl, limits: native, python: "3.12" }
          - { api: gles, limits: minimum, python: "3.11" }
    env:
      GLES_BACKEND_API: ${{ matrix.api }}
      GLES_BACKEND_LIMITS: ${{ matrix.limits }}
      # The tests compare with PyTorch on the CPU; PyPI's build brings gigabytes of CUDA.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: tools/test.sh

  docs:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: tools/docs.sh
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: build/site
