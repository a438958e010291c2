# shellcheck shell=bash disable=SC2034 # the other files use these variables
# What every ./dev command shares.

# Downloads are shared between checkouts.
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/springclean
# The distribution's interpreter, which sees apt's modules whatever comes first on PATH.
PYTHON=/usr/bin/python3
CORES=$(nproc)

step() {
    echo "==> $*" >&2
}

die() {
    echo "dev: $*" >&2
    exit 1
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        die "failed: $*"
    }
}

# locked NAME COMMAND...: runs the command while no other ./dev holds the lock NAME.
locked() {
    mkdir -p "$CACHE"
    (
        flock 9
        "${@:2}"
    ) 9>"$CACHE/$1.lock"
}
