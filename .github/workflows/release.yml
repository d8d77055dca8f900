# This builds the binaries, the wheels and the source package, tries each, and attaches them to a draft release.
# It publishes to no registry.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions: {}

env:
  TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        # Each target is built on its own kind of machine, so that everything can be run.
        include:
          - { target: x86_64-unknown-linux-gnu, os: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, os: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, os: macos-15 }
          # GitHub offers this last Intel image until August 2027.
          - { target: x86_64-apple-darwin, os: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, os: windows-latest }
          - { target: source, os: ubuntu-24.04 }
    env:
      TRIPLE: ${{ matrix.target }}
    outputs:
      version: ${{ steps.version.outputs.version }}
    steps:
      - name: Keep line ends as committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Read the version, which a tag must match
        id: version
        run: |
          version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
          if [ "$GITHUB_REF_TYPE" = tag ] && [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has version $version."
            exit 1
          fi
          echo "version=$version" >>"$GITHUB_OUTPUT"
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Install Rust
        if: runner.os != 'Linux' || matrix.target == 'source'
        run: |
          rustup toolchain install "$TOOLCHAIN" --profile minimal --no-self-update
          rustup default "$TOOLCHAIN"
      - name: Build the source package
        if: matrix.target == 'source'
        uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Build the wheel, and on Linux the binary
        if: matrix.target != 'source'
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: ${{ env.TOOLCHAIN }}
          args: --release --out dist
          manylinux: "2_28"
          # This runs in the wheel's container, so the binary too needs only glibc 2.28.
          before-script-linux: cargo build --locked --release --bin cnp --target ${{ matrix.target }}
      - name: Build the binary
        if: runner.os != 'Linux'
        env:
          # The binary then runs without the Visual C++ redistributable.
          CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
        run: cargo build --locked --release --bin cnp --target "$TRIPLE"

      - name: Pack the binary, and try what unpacks
        if: matrix.target != 'source'
        env:
          FOLDER: cnp-${{ steps.version.outputs.version }}-${{ matrix.target }}
        run: |
          mkdir "$FOLDER" unpacked
          cp README.md LICENSE-APACHE LICENSE-MIT "$FOLDER"
          if [ "$RUNNER_OS" = Windows ]; then
            cp "target/$TRIPLE/release/cnp.exe" "$FOLDER"
            7z a "dist/$FOLDER.zip" "$FOLDER"
            7z x -ounpacked "dist/$FOLDER.zip"
          else
            cp "target/$TRIPLE/release/cnp" "$FOLDER"
            tar czf "dist/$FOLDER.tar.gz" "$FOLDER"
            tar xzf "dist/$FOLDER.tar.gz" -C unpacked
          fi
          cd "unpacked/$FOLDER"
          ./cnp selftest --device cpu
          printf 'x,y\n0,1\n1,0\n' >points.csv
          ./cnp predict curves points.csv --grid 0:1:3 --device cpu
      - name: Install the Python package, and try it
        run: |
          python -m pip install --disable-pip-version-check dist/cnp_wgpu-*
          cd "$RUNNER_TEMP"
          cnp selftest --device cpu
          python - <<'PYTHON'
          import numpy as np
          from cnp_wgpu import Regressor

          X = np.linspace(0, 6, 200)[:, None]
          y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.05, len(X))
          mean, sd = Regressor(device="cpu").fit(X, y).predict([[1.5]], return_std=True)
          assert abs(mean[0] - np.sin(1.5)) < 0.1 and 0 < sd[0] < 0.2, (mean, sd)
          PYTHON

      - name: Add the licences
        if: matrix.target == 'source'
        run: cp LICENSE-APACHE LICENSE-MIT dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error
          retention-days: 7

  # Only this job may write, and it runs nothing that was built.
  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release, with checksums
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          VERSION: ${{ needs.build.outputs.version }}
        run: |
          sha256sum -- * >../SHA256SUMS
          if [ "$GITHUB_REF_TYPE" = tag ]; then
            tag=$GITHUB_REF_NAME
            place=(--verify-tag)
          else
            # GitHub makes this tag only if the draft is published.
            tag=v$VERSION-g${GITHUB_SHA:0:7}
            place=(--target "$GITHUB_SHA" --prerelease)
          fi
          gh release create "$tag" ./* ../SHA256SUMS --draft "${place[@]}" --title "$tag" \
            --notes "Built from $GITHUB_SHA. CHANGELOG.md lists the changes."
