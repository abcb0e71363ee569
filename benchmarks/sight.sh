#!/bin/bash
# Evaluates the shipped heads end to end, on the groups that models/rebuild.sh holds out.
# Usage: benchmarks/sight.sh DATA PAGES
set -euo pipefail
data=${1:?Give the data directory.} output_directory=${2:?Give an output directory for the HTML reports.}
mkdir -p "$output_directory"

evaluate_heads() {
    echo "$1"
    assistive evaluate "${@:2}" --page "$output_directory/$1.html" 2>/dev/null | sed 's/, "curve".*/}/'
}

web=(--group 'house-*[12]' --group 'scene-*[12]' --group 'crosswalk-[12]')
evaluate_heads doors-worn door "$data/worn-d435"
evaluate_heads doors-buildings door "$data/doors/deepdoors2" --group '*-flat' --group '*-rooms'
evaluate_heads doors-web door "$data/doors" --negatives "$data/stairs/crosswalks" --group 'doordetect-*[012]' "${web[@]}"
evaluate_heads stairs-worn stairs "$data/worn-d435"
evaluate_heads stairs-photos stairs "$data/stairs" --negatives "$data/doors/bedrooms" --negatives "$data/doors/scenes" \
    --group 'paris*[12]' --group '*-web-*[12]' --group 'hall-*[12]' "${web[@]}"
