# Completion of cubeplan and cubeplan-server for fish.

function __cubeplan_offers
    set -l typed (commandline -opc)
    set -l word (commandline -ct)
    # --chip=910 is completed as --chip 910 is.
    set -l flag (string match -r -- '^--[^=]+(?==)' "$word")
    and set word (string replace -- "$flag=" '' "$word")
    set -l lines ($typed[1] __complete $typed[2..] $flag "$word" 2>/dev/null)
    set -l offers $lines[2..]
    switch "$lines[1]"
        case files
            set offers (__fish_complete_path "$word")
        case folders
            set offers (__fish_complete_directories "$word" '')
    end
    set -q flag[1]; and set offers "$flag="$offers
    string join -- \n $offers
end

function __cubeplan_server_flags
    set -l typed (commandline -opc)
    $typed[1] --help | string replace -rf -- '^  (?:-\w,)?(--[a-z-]+)(?: [A-Z]+)? +' '$1'\t
end

complete -c cubeplan -f -a '(__cubeplan_offers)'
complete -c cubeplan-server -n 'string match -q -- "-*" (commandline -ct)' -a '(__cubeplan_server_flags)'
