#!/bin/bash
# Trains the shipped heads again, and rewrites their cards. Usage: models/rebuild.sh DATA
set -euo pipefail
data=${1:?Give the folder that holds doors and stairs.}
# `train` never replaces a head, so the new ones are copied over the shipped ones at the end.
models=$(mktemp -d)
trap 'rm -rf "$models"' EXIT

assistive train door "$data/doors" --out "$models/door.onnx" \
    --negatives "$data/stairs/crosswalks" --negatives "$data/stairs/floors" \
    --hold-out deepdoors2-flat --hold-out deepdoors2-changing-rooms \
    --hold-out 'doordetect-*[012]' --hold-out 'house-*[12]' --hold-out 'scene-*[12]' --hold-out 'crosswalk-[12]'

assistive train stairs "$data"/stairs/{crosswalks,floors,halls,paris-steps-a,roboflow-yob4,walksense-updown} \
    --out "$models/stairs.onnx" --epochs 5 \
    --negatives "$data/doors" --hold-out 'doordetect-*[0-7]' --hold-out deepdoors2-flat \
    --hold-out 'paris*[12]' --hold-out '*-web-*[12]' --hold-out 'hall-*[12]' \
    --hold-out 'house-*[12]' --hold-out 'scene-*[12]' --hold-out 'crosswalk-[12]'

assistive train person "$data/people/penn-fudan" --out "$models/person.onnx" \
    --negatives "$data/stairs/floors" --negatives "$data/doors/bedrooms" --negatives "$data/doors/haifa" \
    --negatives "$data/doors/deepdoors2" --hold-out deepdoors2-flat --hold-out 'house-*[12]'

assistive train pointnet --out "$models/pointnet.onnx" --epochs 12

install -m 644 "$models"/* "$(dirname "$0")"
