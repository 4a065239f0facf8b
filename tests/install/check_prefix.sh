#!/usr/bin/env bash
# Checks `cmake --install`. usage: check_prefix.sh BUILD_FOLDER
set -euo pipefail
build=$(realpath "$1")
here=$(realpath "$(dirname "$0")")
source "$here/jobs.sh"

cmake --install "$build" --prefix "$scratch/first" >install.log
mv first moved # Nothing may depend on where it was put.
cp -r "$here/../../examples" .
try_programs "$scratch/moved/bin"
try_help "$scratch/moved"
try_examples examples installed -DCMAKE_PREFIX_PATH="$scratch/moved"
protoc -I moved/include -o /dev/null cubeplan/v1/service.proto
