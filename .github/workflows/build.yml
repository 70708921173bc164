name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  RUST_VERSION: "1.95"

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup default "$RUST_VERSION"
      - run: .ci/run

  archive:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu on offer, as a binary needs a glibc no older than the one that it was built with.
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default "$RUST_VERSION"
      - run: packaging/archive.sh
      - name: Run the demo from the archive, outside the checkout
        run: |
          trial=$(mktemp -d)
          tar -xzf dist/*.tar.gz --strip-components 1 -C "$trial"
          cd "$trial"
          bin/nilas demo --headless
      - uses: actions/upload-artifact@v4
        with:
          name: nilas-${{ matrix.os }}
          path: dist/*.tar.gz
