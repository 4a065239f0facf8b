# Completion of cubeplan and cubeplan-server for bash.

# File names are left to readline, which knows how to quote them.
_cubeplan() {
  local word words=() lines
  # Bash makes three words of --chip=910B1.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
    [[ $word == = ]] || words+=("$word")
  done
  [[ $word != = ]] || words+=("")
  mapfile -t lines < <("${1/#\~\//$HOME/}" __complete "${words[@]}" 2>/dev/null)
  COMPREPLY=()
  case ${lines[0]-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    words) for word in "${lines[@]:1}"; do COMPREPLY+=("${word%%$'\t'*}"); done ;;
  esac
}

_cubeplan_server() {
  local help flag=$3
  help=$("${1/#\~\//$HOME/}" --help 2>/dev/null)
  [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
  COMPREPLY=()
  if [[ $help == *"  $flag PATH "* ]]; then
    compopt -o default
  elif [[ $help != *"  $flag "[A-Z]* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$(sed -nE 's/^  (-\w,)?(--[a-z-]+).*/\2/p' <<<"$help")" -- "$2")
  fi
}

complete -F _cubeplan cubeplan
complete -F _cubeplan_server cubeplan-server
