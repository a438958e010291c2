#!/usr/bin/env bash
# usage: lua.sh NAMESPACE PORT
# The two blocking loops.
set -euo pipefail
for script in sentinels indexes; do
    redis-cli -e -p "$2" --eval "$(dirname "$0")/$script.lua" , "$1"
done
