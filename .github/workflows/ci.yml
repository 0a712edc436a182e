name: CI

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        # 3.14 is the newest Python that onnxruntime, and so the `local` extra, has a build for.
        python: ["3.11", "3.14", "3.15"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run
      - name: Gate the example suite with this repository's own action
        uses: ./
        with:
          name: llmreg-${{ matrix.python }}
          comment: "false"

  floors:
    name: The oldest dependencies allowed
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install -q -c .ci/floors.txt -e ".[test]"
      - run: pytest

  # These jobs have never been run: see docs/development.md.
  other-systems:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    steps:
      - name: Keep the line endings of the tests' stored files
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: pip install -q -c constraints.txt -e ".[test]"
      - name: Gate the example suite
        run: llmreg run
      - run: pytest
        env:
          PYTHONUTF8: "1"  # for the tests' own reading of files; the commands that they start do not inherit it
