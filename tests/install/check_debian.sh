#!/usr/bin/env bash
# The part of check.sh that runs in the clean system, which has the packages in
# /dist and a clone in /cubeplan. Each step adds only what docs/install.md names.
set -euo pipefail
source /cubeplan/tests/install/jobs.sh
cp -r /cubeplan/examples .

apt() {
  echo "apt-get $*"
  DEBIAN_FRONTEND=noninteractive apt-get -y --no-install-recommends "$@" >apt.log 2>&1 ||
    { cat apt.log && exit 1; }
}

apt update
apt install /dist/cubeplan_*.deb
try_programs /usr/bin
says cubeplan-server cat /usr/lib/systemd/system/cubeplan-server.service
says 'service Planner' cat /usr/include/cubeplan/v1/service.proto

apt install man-db
try_help /usr

apt install git python3-venv python3-grpcio python3-protobuf python3-wheel
for package in /dist/cubeplan-*.whl 'git+file:///cubeplan#subdirectory=client/python'; do
  python3 -m venv --clear --system-site-packages venv
  venv/bin/pip install --quiet --no-index --no-build-isolation "$package"
  echo "pip install $package"
  says 'm=500: ' venv/bin/python examples/tiling_hook.py "$address"
done

apt install libabsl20220623 libprotobuf32 libhwy1 libinih1 libcsv3
venv/bin/pip install --quiet --no-index /dist/cubeplan_planner-*.whl
says 'm=500: ' venv/bin/python examples/tiling_hook.py

apt install g++ cmake ninja-build libabsl-dev libeigen3-dev libhwy-dev
fetch=(-DCUBEPLAN_GIT_URL=file:///cubeplan)
try_examples examples fetched "${fetch[@]}" -DCUBEPLAN_CLIENT=OFF

apt install /dist/libcubeplan-dev_*.deb
try_examples examples packaged

apt remove cubeplan libcubeplan-dev
try_examples examples fetched "${fetch[@]}" -DCUBEPLAN_CLIENT=ON
