name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Linux (lavapipe), os: ubuntu-latest, run: .ci/run }
          - { name: macOS (Metal), os: macos-latest, run: scripts/test }
          # The runner has no GPU. DX12 offers WARP, Windows' own software adapter.
          - { name: Windows (WARP), os: windows-latest, run: scripts/test }
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep line ends as committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - name: Install the Rust that the lints were written for
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
          rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - run: ${{ matrix.run }}
