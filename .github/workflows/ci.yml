# This runs the same scripts that CONTRIBUTING.md describes.
name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  quick:
    name: lint and quick tests
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/lint
      - run: tests/run quick

  full:
    name: all default tests
    needs: quick
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # .ci/run wants root on Debian. The tests start sandboxes and containers, and mount file systems.
    container:
      image: python:3.11-bookworm
      options: --privileged --init --volume /dev:/dev
    steps:
      - name: Allow user namespaces, which Ubuntu's kernel denies
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: .ci/run
