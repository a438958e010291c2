# shellcheck shell=bash
# Asks the program what may come next, so this never goes stale.

_springclean() {
    local current=${COMP_WORDS[COMP_CWORD]} words=("${COMP_WORDS[@]:1:COMP_CWORD-1}") candidate
    # Bash splits --config=FILE into three words.
    if [[ $current == = ]]; then
        current=
    elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == = ]]; then
        unset 'words[-1]'
    fi
    COMPREPLY=()
    while IFS=$'\t' read -r candidate _; do
        if [[ $candidate == FILE ]]; then
            compopt -o filenames 2>/dev/null
            mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$current")
        elif [[ $candidate == "$current"* ]]; then
            COMPREPLY+=("$candidate")
        fi
    done < <("${COMP_WORDS[0]/#\~/$HOME}" --complete "${words[@]}" 2>/dev/null)
}
complete -F _springclean springclean
