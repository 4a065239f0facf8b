#!/usr/bin/env bash
# Cross-builds the planner for aarch64, runs its tests under QEMU, and compares
# its plans with this machine's. usage: check.sh NATIVE_BUILD ARM_BUILD
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
native=$1
build=$2

libraries=(libabsl-dev libabsl20220623 libhwy-dev libhwy1 libeigen3-dev libgtest-dev libgmock-dev
  libbenchmark-dev libbenchmark1debian libcsv-dev libcsv3 libinih-dev libinih1 libinireader0
  libsqlite3-dev libsqlite3-0 nlohmann-json3-dev libkainjow-mustache-dev)
suites=(domain timing numeric rules schedules planner explain calibration)

# Apt gets a state of its own, so that the host's packages stay as they are.
export ARM_ROOT=$build/root
if [[ ! -d $ARM_ROOT ]]; then
  mkdir -p "$build/apt/lists/partial"
  cd "$build/apt"
  apt=(apt-get -qq -o "Dir::State=$PWD" -o "Dir::Cache=$PWD" -o Dir::State::status=/dev/null
    -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" download "${libraries[@]}"
  for package in *.deb; do dpkg-deb -x "$package" root; done
  mv root "$ARM_ROOT"
fi

cd "$root"
cmake -B "$build" -G Ninja --log-level=WARNING --toolchain "$root/tests/arm/toolchain.cmake" \
  -DCUBEPLAN_CLIENT=OFF -DCUBEPLAN_PROGRAMS=OFF -DCUBEPLAN_TESTS=ON
cmake --build "$build" --parallel "$(nproc)" --target print_plans "${suites[@]/%/_test}"

export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
export QEMU_SET_ENV=LD_LIBRARY_PATH=$ARM_ROOT/usr/lib/aarch64-linux-gnu
# Vectors of 128 bits, as on Kunpeng. QEMU is also far slower with SVE.
export QEMU_CPU=neoverse-n1

"$native/tests/bin/print_plans" >"$build/plans.native"
qemu-aarch64 "$build/tests/bin/print_plans" >"$build/plans.arm"
diff "$build/plans.native" "$build/plans.arm"
echo "All $(wc -l <"$build/plans.arm") answers are the same on aarch64, to the last bit."

ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel "$(nproc)" \
  --tests-regex "^($(IFS='|' && echo "${suites[*]}"))\$"
