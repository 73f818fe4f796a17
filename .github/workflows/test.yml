name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        python: ["3.14", "3.15"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - name: Install bubblewrap
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          # Ubuntu restricts the user namespaces that bubblewrap needs.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test

  examples:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        package:
          - ccip/benchrun_ccip
          - cmesi/benchrun_cmesi
          - medbench/benchrun_medbench
          - triagebench/benchrun_triagebench
          - triagebench/benchrun_triagebench/v02
    steps:
      - uses: actions/checkout@v7
      - uses: ./
        with:
          path: plugins/${{ matrix.package }}/example
          arguments: --strict
