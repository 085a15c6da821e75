name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - uses: bufbuild/buf-action@v1
        with:
          setup_only: true
      - run: make lint
      - run: python scripts/check_proto.py
      - run: .venv/bin/mypy --platform darwin
      - run: .venv/bin/mypy --platform win32

  # The suite's harness needs POSIX signals and permissions, so Windows has only the install job.
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      # GitHub sets CI=true, so a test that lacks a tool fails.
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq redis-server git-lfs
          sudo ln -sf /usr/libexec/docker/cli-plugins/docker-compose /usr/local/bin/
          # The test of a full disk mounts a small one in a user namespace.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - if: runner.os == 'macOS'
        run: |
          brew install redis git-lfs docker-compose geckodriver
          echo "/Applications/Firefox.app/Contents/MacOS" >>"$GITHUB_PATH"
          echo "/Applications/Google Chrome.app/Contents/MacOS" >>"$GITHUB_PATH"
      - run: make test test-slow

  install:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python tests/install/check.py python
