# shellcheck shell=bash
# Sourced by setup.sh and .ci/run. Puts uv on the PATH and defines find_python.

if ! command -v uv >/dev/null; then
    uv_directory=${XDG_CACHE_HOME:-$HOME/.cache}/assistive/uv
    if [[ ! -x $uv_directory/bin/uv ]]; then
        /usr/bin/python3 -m venv "$uv_directory"
        "$uv_directory/bin/python" -m pip install --quiet --disable-pip-version-check uv
    fi
    mkdir -p "$uv_directory/path"
    ln -sf ../bin/uv "$uv_directory/path/uv"
    PATH=$PATH:$uv_directory/path
fi

# Prints the path of an interpreter that matches the version request $1, and downloads one if none is installed.
find_python() {
    local directory search_path=$PATH
    # pyenv's shims expose only its active versions.
    for directory in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin; do search_path+=:$directory; done
    PATH=$search_path uv python find --no-project --system "$1" 2>/dev/null ||
        { uv python install --no-bin "$1" >&2 && uv python find --no-project --system "$1"; }
}
