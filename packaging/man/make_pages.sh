#!/usr/bin/env bash
# Writes a manual page for each program and each command, from its --help.
# usage: HELP2MAN=PATH VERSION=X.Y.Z make_pages.sh BIN_FOLDER OUT_FOLDER
set -euo pipefail
here=$(realpath "$(dirname "$0")")
bin=$(realpath "$1")
rm -rf "$2"
mkdir -p "$2"
cd "$2"

# page PROGRAM [COMMAND...] also writes the pages of the commands below it.
page() {
  local title="$*" commands command related=()
  local name=${title// /-}
  "$bin/$1" "${@:2}" --help >help
  commands=$(sed -n '/^Commands:$/,/^$/s/^  \([a-z]\+\) .*/\1/p' help)
  [[ $name == cubeplan ]] || related+=(cubeplan)
  for command in $commands; do related+=("$name-$command"); done
  [[ $name != cubeplan ]] || related+=(cubeplan-server)
  {
    printf '[NAME]\n%s \\- %s\n' "$name" "$(sed -n '1{s/^./\l&/;s/\.$//;p}' help)"
    [[ ! -f $here/$name.h2m ]] || cat "$here/$name.h2m"
    printf '[SEE ALSO]\n.ad l\n.nh\n'
    printf '.BR %s (1),\n' "${related[@]}" | sed 's/-/\\-/g; $s/,$//'
    printf '.PP\nThe full manual is in\n.IR /usr/share/doc/cubeplan/docs ,\n'
    printf 'or in the same folder under your own prefix.\n'
  } >include
  # As help2man expects it: a line between * marks starts a section, and an
  # indented line that starts with a dash describes one flag.
  sed -E -i -e 's/^(  -\w),/\1, /; s/^Positionals:/*Arguments*/; s/^Commands:/*Commands*/' \
    -e 's/^Example:/*Example*/; s/^Exit codes: /*Exit status*\n/' \
    -e '/^Each column/,/^$/{s/^  //; s/^[A-Z].*:$/\n&\n/}' help
  "$HELP2MAN" --no-info --include=include --version-string="$VERSION" \
    --source="cubeplan $VERSION" --help-option=help cat |
    sed '/^\.TH /a.nh\n.ad l' | gzip -9n >"$name.1.gz"
  rm help include
  for command in $commands; do page "$@" "$command"; done
}

page cubeplan
page cubeplan-server
