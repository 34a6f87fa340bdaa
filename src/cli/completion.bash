# shellcheck shell=bash
# Bash completion for memlens. The command itself lists the candidates, from its help tables and the run file named.

# Usage: _memlens_paths WORD COMPGEN_OPTION...
_memlens_paths() {
    local word=$1
    shift
    compopt -o filenames 2>/dev/null
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$word")
}

_memlens() {
    local word=${COMP_WORDS[COMP_CWORD]} line
    local words=("${COMP_WORDS[@]:1:COMP_CWORD}")
    [[ $word == = ]] && word=
    COMPREPLY=()
    while IFS= read -r line; do
        case $line in
        :files) _memlens_paths "$word" -f ;;
        :folders) _memlens_paths "$word" -d ;;
        :runs) _memlens_paths "$word" -f -X '!*.mlens' -o plusdirs ;;
        :command*)
            local start=$((${line#* } + 1))
            if declare -F _command_offset >/dev/null; then
                _command_offset "$start"
            elif ((start == COMP_CWORD)); then
                _memlens_paths "$word" -c
            else
                _memlens_paths "$word" -f
            fi
            ;;
        *) COMPREPLY+=("$line") ;;
        esac
    done < <("${1/#\~/$HOME}" help --complete -- "${words[@]/#\~/$HOME}" 2>/dev/null)
}

complete -F _memlens memlens
