name: llmreg

on:
  pull_request:
  merge_group:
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
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      # Install your application here, if a target imports or starts it.
      - uses: ./.github/actions/llmreg
        with:
          package: %(package)s
          # A tag limits what pull requests and merge queues run. The nightly run asks every case again.
          tag: %(tag)s
          refresh: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}
%(keys)s
