# Bash completion for pcmfm and pcmfmd. Verbs, flags, keys and choices are read from the programs'
# --help and --list-keys. The helpers answer in COMPREPLY, for the text in $cur.
# shellcheck shell=bash

_pcmfm_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# The choices in a text that ends with "a, b or c", or else the word in one that ends ", or none".
_pcmfm_offer_choices() {
    local word='[a-z0-9-]+'
    local list="(^|: )(($word, )*$word or $word)\$" last=", or ($word)\$"
    if [[ $1 =~ $list ]]; then
        list=${BASH_REMATCH[2]//,/}
        _pcmfm_offer "${list/ or / }"
    elif [[ $1 =~ $last ]]; then
        _pcmfm_offer "${BASH_REMATCH[1]}"
    fi
}

# KEY=VALUE, where the key may be one channel's or one output's.
_pcmfm_offer_setting() {
    local keys key accepts
    keys=$("$1" --list-keys 2>/dev/null |
        sed -En '1,2d; s/^\| .([a-z0-9_.]+). \| ([^|]*) \|.*/\1 \2/p')
    if [[ $cur == *=* ]]; then
        key=$(sed -E 's/^channels\.[^.]+\.//; s/\.[0-9]+\././' <<<"${cur%%=*}")
        accepts=$(awk -v key="$key" '$1 == key { sub(/^[^ ]+ /, ""); print }' <<<"$keys")
        cur=${cur#*=}
        if [[ $accepts == "a path"* ]]; then _filedir; else _pcmfm_offer_choices "$accepts"; fi
    else
        local channel=
        [[ $cur =~ ^channels\.[[:alnum:]_-]+\. ]] && channel=${BASH_REMATCH[0]}
        _pcmfm_offer "$(awk -v channel="$channel" '{ print channel $1 "=" }' <<<"$keys")"
        compopt -o nospace
    fi
}

# False unless the flag $2 takes a value, by the help in $1. $3 is the daemon.
_pcmfm_offer_value() {
    local row flag='^  ((-[[:alpha:]], )?--[^ ]+) ([A-Z][^ ]*) +(.*)'
    while IFS= read -r row; do
        [[ $row =~ $flag && " ${BASH_REMATCH[1]/,/} " == *" $2 "* ]] || continue
        case ${BASH_REMATCH[3]} in
        KEY=VALUE) _pcmfm_offer_setting "$3" ;;
        FILE | OUT) _filedir ;;
        *) _pcmfm_offer_choices "${BASH_REMATCH[4]% \[*}" ;;
        esac
        return 0
    done <<<"$1"
    return 1
}

_pcmfm() {
    local cur prev words cword split
    _init_completion -s || return

    local program=${words[0]/#\~\//$HOME/} help
    local daemon=${program%d}d
    if [[ $program == "$daemon" ]]; then
        help=$("$program" --help 2>/dev/null)
    elif ((cword > 1)); then
        help=$("$program" "${words[1]}" --help 2>/dev/null)
    elif [[ $cur == -* ]]; then
        _pcmfm_offer "--help --version"
        return
    else
        help=$("$program" --help 2>/dev/null)
        _pcmfm_offer "$(sed -En '/^Example/q; s/^  ([a-z]+) .*/\1/p' <<<"$help")"
        return
    fi

    # _init_completion has split --flag=value into $prev and $cur.
    _pcmfm_offer_value "$help" "$prev" "$daemon" && return
    [[ $split == true ]] && return
    if [[ $cur != -* && ${help%%$'\n'*} =~ \ (IN|NAME)([. ]|$) ]]; then
        _filedir
    else
        _pcmfm_offer "$(sed -En 's/^  (-[[:alpha:]], )?(--[^ ]+).*/\2/p' <<<"$help")"
    fi
}

complete -F _pcmfm pcmfm pcmfmd
