#!/bin/sh
# Stands in for a card under `cubeplan measure`: the emulator with the constants
# of the calibration file $2, and 1% of seeded noise. $1 is the cubeplan program.
set -e
true_us=$CUBEPLAN_ROW.us
[ -f "$true_us" ] ||
  "$1" evaluate "$CUBEPLAN_ROW" --calibration "$2" --format json |
  sed -n 's/.*"predicted_us": *\([0-9.e+]*\).*/\1/p' >"$true_us"
echo >>runs
awk -v seed="$(wc -l <runs)" \
  '{ srand(seed * 7919); print $1 * (1 + 0.02 * (rand() - 0.5)) }' "$true_us"
