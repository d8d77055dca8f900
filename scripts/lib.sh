# shellcheck shell=bash
# Helpers for the scripts, which source this from the root of the repository.

# debian_install PACKAGE...: installs those that are missing, and says so.
debian_install() {
    local package missing=() as_root=()
    command -v apt-get >/dev/null || { echo "install these first (Debian's names): $*" >&2; return 1; }
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "installing ${missing[*]}" >&2
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# python_with PACKAGE...: puts first on PATH a Python that has these packages. That is the active virtual
# environment if there is one, else .venv.
python_with() {
    local venv=${VIRTUAL_ENV:-$PWD/.venv}
    if [ ! -x "$venv/bin/pip" ] && [ ! -d "$venv/Scripts" ]; then
        python3 -c 'import ensurepip' 2>/dev/null || debian_install python3-venv
        python3 -m venv "$venv"
    fi
    PATH=$venv/bin:$venv/Scripts:$PATH
    pip install -q --disable-pip-version-check "$@" >&2
}

# python_develop: builds the Python package into that Python, with what its tests use.
python_develop() {
    python_with 'maturin>=1.9.4,<2' pytest scikit-learn pandas polars pyarrow openpyxl rasterio xarray geopandas 'dask[dataframe,distributed]'
    VIRTUAL_ENV=${VIRTUAL_ENV:-$PWD/.venv} maturin develop --release
}

# rust_for TARGET VERSION FOLDER: puts first on PATH a Rust that has the target, and builds in the folder from now on. That is
# rustup's Rust if it can add the target, and else conda-forge's of this version.
rust_for() {
    local prefix=$3/rust-$2 verb=create
    if [ ! -d "$prefix/lib/rustlib/$1" ] && ! rustup target add "$1"; then
        [ ! -d "$prefix" ] || verb=install
        micromamba "$verb" -y -q -p "$prefix" -c conda-forge "rust=$2" "rust-std-$1=$2"
    fi
    [ ! -d "$prefix/lib/rustlib/$1" ] || PATH=$prefix/bin:$PATH
    export CARGO_TARGET_DIR=$3/cross
}

# cargo_test ARGUMENT...: optimised, since the tests train models, but with this crate's assertions and overflow checks on.
cargo_test() {
    cargo test --locked --release --config profile.release.package.cnp-wgpu.debug-assertions=true \
        --config profile.release.package.cnp-wgpu.overflow-checks=true "$@"
}

# Builds tests/library, and prints where it is.
library_test_binary() {
    cargo_test --test library --no-run --message-format json-render-diagnostics |
        grep -E '"profile":\{[^}]*"test":true' | sed -E 's/.*"executable":"([^"]+)".*/\1/'
}

# unpack COMMIT FOLDER: replaces the folder by that commit's files, dated now so that cargo sees them as changed.
unpack() {
    git cat-file -e "$1^{commit}" || { echo "no commit $1: a shallow clone needs git fetch --unshallow" >&2; return 1; }
    rm -rf "$2"
    mkdir -p "$2"
    git archive "$1" | tar xm -C "$2"
}
