# shellcheck shell=bash
# Completes tidegate's commands and options from its own help, so that the two always agree.

# _tidegate_value PROGRAM COMMAND OPTION prints what the help calls that option's value, if any.
_tidegate_value() {
    local line pattern='^  (-.|  ).? (--[a-z-]+) ([^ ]*)'

    while IFS= read -r line; do
        if [[ $line =~ $pattern && ($3 == "${BASH_REMATCH[1]}" || $3 == "${BASH_REMATCH[2]}") ]]; then
            printf '%s' "${BASH_REMATCH[3]}"
        fi
    done < <("$1" "$2" --help 2>/dev/null)
}

_tidegate() {
    local program=${1/#\~\//$HOME/} command=${COMP_WORDS[1]} typed=$2 previous=$3 value='' words=''

    # Bash splits --option=value into three words.
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $previous != -* ]] || value=$(_tidegate_value "$program" "$command" "$previous")

    if ((COMP_CWORD == 1)); then
        words="--help --version $("$program" --help | sed -En 's/^  ([a-z-]+) .*/\1/p')"
    elif [[ $value == FILE* || $value == PATH || $value == OTHER ||
        " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        compopt -o default 2>/dev/null
    elif [[ $value ]]; then
        [[ $value != *'|'* ]] || words=${value//|/ }
    elif [[ $typed == -* ]]; then
        words=$("$program" "$command" --help 2>/dev/null |
            sed -En 's/^  (-.,|   ) (--[a-z-]+).*/\2/p')
    elif [[ $command == ops && ! " ${COMP_WORDS[*]:0:COMP_CWORD} " =~ \ (list|show|cancel)\  ]]; then
        words='list show cancel'
    elif [[ $command == replay || $command == suggest ]]; then
        compopt -o default 2>/dev/null
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}

complete -F _tidegate tidegate
