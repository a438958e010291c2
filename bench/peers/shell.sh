#!/usr/bin/env bash
# usage: shell.sh NAMESPACE PORT
# The loop of redis-cli calls that an operator writes first.
set -euo pipefail
namespace=$1
cli=(redis-cli -e -p "$2")

is_dead() {
    [[ $("${cli[@]}" EXISTS "$namespace:sessions:$1") == 0 ]]
}

"${cli[@]}" --scan --pattern "$namespace:sessions:expires:*" | while read -r key; do
    if is_dead "${key##*:}"; then "${cli[@]}" UNLINK "$key"; fi
done
"${cli[@]}" --scan --pattern "$namespace:index:*" | while read -r key; do
    # Members are binary, so they go out and come back in quotes.
    "${cli[@]}" --no-raw SMEMBERS "$key" | while read -r _ member; do
        if is_dead "${member: -37:36}"; then "${cli[@]}" --quoted-input SREM "$key" "$member"; fi
    done
done
