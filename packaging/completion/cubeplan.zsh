#compdef cubeplan cubeplan-server
# Completion of cubeplan and cubeplan-server for zsh.

if [[ $service == cubeplan-server ]]; then
  _gnu_generic
  return
fi

local -a typed=("${(@Q)words[2,CURRENT-1]}") lines offers
# --chip=910 is completed as --chip 910 is.
compset -P 1 '--[^=]##=' && typed+=("${IPREFIX%=}")
lines=("${(@f)$(${(Q)~words[1]} __complete "${typed[@]}" "$PREFIX" 2>/dev/null)}")
case $lines[1] in
  files) _files ;;
  folders) _files -/ ;;
  words)
    offers=("${(@)${(@)lines[2,-1]%$'\t'}/$'\t'/:}")
    _describe cubeplan offers -M 'm:{a-zA-Z}={A-Za-z}'
    ;;
esac
