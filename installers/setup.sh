#!/bin/bash
# Sets up a Debian or Ubuntu machine: system libraries, a supported Python, and this checkout in .venv.
# Usage: installers/setup.sh [EXTRAS]   (default: test)
set -euo pipefail
cd "$(dirname "$0")/.."

missing=()
for package in python3-venv espeak-ng libportaudio2 libusb-1.0-0 libudev1 alsa-utils ${MORE_PACKAGES:-}; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
if ((${#missing[@]})); then
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
fi

# shellcheck source=installers/python.sh
source installers/python.sh
version=$(<.python-version)
[[ $(uname -m) != aarch64 ]] || version=3.12 # pyrealsense2 has no ARM wheel for a later Python.

# A .venv of the right version is kept, with any plugins installed in it.
if [[ $(.venv/bin/python --version 2>/dev/null) != "Python $version."* ]]; then
    python=$(find_python "$version" || find_python '>=3.12,<3.15') || {
        echo "Error: Python $version is not installed and could not be downloaded. Install it and run this again." >&2
        exit 1
    }
    if [[ $(.venv/bin/python --version 2>/dev/null) != "$("$python" --version)" ]]; then
        uv venv --quiet --clear --seed --python "$python" .venv
    fi
fi

echo "Installing assistive and its libraries into .venv."
# Both OpenCV packages write the same files, so an earlier release's must be removed first.
if uv pip show --quiet --python .venv opencv-python-headless &>/dev/null; then
    uv pip uninstall --quiet --python .venv opencv-python-headless opencv-contrib-python-headless
fi
uv pip install --quiet --upgrade --python .venv --editable ".[${1:-test}]"
