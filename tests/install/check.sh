#!/usr/bin/env bash
# Tries every way to install cubeplan. All but `cmake --install` run in a new,
# minimal Debian 12, so that a missing dependency shows. Needs root.
# usage: check.sh BUILD_FOLDER, after `./dev package`
set -euo pipefail
here=$(realpath "$(dirname "$0")")
((EUID == 0)) || exec sudo "$0" "$@"

"$here/check_prefix.sh" "$1"

root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
echo "Making a clean Debian 12"
debootstrap --variant=minbase bookworm "$root" >/dev/null
cp /etc/hosts "$root/etc/"
cp -r "$1/dist" "$root/dist"
git clone --quiet --no-hardlinks "$here/../.." "$root/cubeplan"
unshare --mount --pid --fork --root="$root" --mount-proc \
  env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin /cubeplan/tests/install/check_debian.sh
echo "Every way to install works."
