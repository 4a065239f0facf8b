# The main job, as each kind of installation does it. Sourced by the checks.

scratch=$(mktemp -d)
chmod 777 "$scratch"
cd "$scratch"
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$scratch"' EXIT

# No home folder, and no variable that points into the checkout.
homeless=(env -i PATH=/usr/bin:/bin)
if ((EUID == 0)); then
  homeless=(setpriv --reuid=nobody --regid=nogroup --clear-groups "${homeless[@]}")
fi

# says PATTERN COMMAND...
says() {
  local pattern=$1 output
  shift
  if ! output=$("${homeless[@]}" "$@" 2>&1) || ! grep -qE "$pattern" <<<"$output"; then
    printf 'FAILED: %s\nIt should succeed and say %s, but said:\n%s\n' "$*" "$pattern" "$output"
    exit 1
  fi
  echo "ok: $*"
}

# try_programs BIN_FOLDER leaves a server running at $address.
try_programs() {
  local plan=(plan 8192x8192x8192 --dtype fp16 --trans-b --chip 910B1) program
  for program in cubeplan cubeplan-server; do
    says '[0-9]+\.[0-9]+\.[0-9]+.*rules.*model.*store' "$1/$program" --version
  done
  says usedCoreNum= "$1/cubeplan" "${plan[@]}"
  address=unix:$scratch/socket
  "${homeless[@]}" "$1/cubeplan-server" --listen "$address" --db plans.db 2>server.log &
  server=$!
  for _ in {1..300}; do [[ -S socket ]] || sleep 0.1; done
  says usedCoreNum= "$1/cubeplan" "${plan[@]}" --server "$address"
  says usedCoreNum= "$1/cubeplan" lookup "${plan[@]:1}" --server "$address"
}

# try_help PREFIX reads the manual pages, and completes a word as bash would.
try_help() {
  says 'calibration PATH' env MANPATH="$1/share/man" man cubeplan plan
  says 'listen ADDR' env MANPATH="$1/share/man" man cubeplan-server
  says '^exhaustive$' bash -c 'source "$0/share/bash-completion/completions/cubeplan"
    COMP_WORDS=(cubeplan plan --effort ex) COMP_CWORD=3
    _cubeplan "$0/bin/cubeplan" && echo "${COMPREPLY[@]}"' "$1"
  says compdef cat "$1/share/zsh/vendor-completions/_cubeplan"
  says 'complete -c' cat "$1/share/fish/vendor_completions.d/cubeplan.fish"
}

# try_examples SOURCE_FOLDER NAME CMAKE_FLAGS...
try_examples() {
  local source=$1 name=$2
  shift 2
  { cmake -S "$source" -B "$name" -G Ninja "$@" && cmake --build "$name" -j "$(nproc)"; } \
    >"$name.log" 2>&1 || { cat "$name.log" && exit 1; }
  says 'cores, base .* us emulated' "$name/embedded_planner"
  [[ $* == *CUBEPLAN_CLIENT=OFF* ]] || says 'm=500: ' "$name/tiling_hook" "$address"
}
