name: llmreg

on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Install your application here, if a target imports or starts it.
      - uses: ./.github/actions/llmreg
        with:
          package: %(package)s
          # A tag limits what pull requests run. The nightly run asks every case again.
          tag: %(tag)s
          refresh: ${{ github.event_name != 'pull_request' }}
%(keys)s
