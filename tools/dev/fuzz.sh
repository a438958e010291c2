# shellcheck shell=bash
# libFuzzer on our parsers, under ASan and UBSan.

FUZZ_PACKAGES=(clang)
BRIEF_FUZZ_RUNS=10000

need_fuzzer() {
    need_packages "${BUILD_PACKAGES[@]}" "${FUZZ_PACKAGES[@]}"
    # The name of the package that holds libFuzzer differs between releases.
    local version
    version=$(clang -dumpversion)
    [[ -n $(compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.fuzzer*") ]] ||
        need_packages "libclang-rt-${version%%.*}-dev"
}

# fuzz_target NAME CORPUS LIBFUZZER-OPTION...
fuzz_target() {
    local name=$1 corpus=$2/$1 log=build/fuzz/$1.log
    mkdir -p "$corpus"
    if FUZZ_TARGET=$name build/fuzz/fuzz "$corpus" "tests/fuzz/seeds/$name" "${@:3}" \
        -dict=tests/fuzz/words.dict -artifact_prefix="build/fuzz/$name-" -max_len=4096 \
        -print_final_stats=1 >"$log" 2>&1; then
        printf '%-16s %12s inputs\n' "$name" "$(sed -n 's/^stat::number_of_executed_units: *//p' "$log")"
    else
        tail -n 60 "$log" >&2
        echo "To repeat it: FUZZ_TARGET=$name build/fuzz/fuzz build/fuzz/$name-crash-..." >&2
        return 1
    fi
}

# With no time given, every run tries the same number of inputs from the same seed.
command_fuzz() {
    [[ ${1:-1} =~ ^[1-9][0-9]*$ ]] || die "usage: ./dev fuzz [SECONDS [TARGET...]]"
    local corpus=build/fuzz/corpus options=("-max_total_time=${1:-}") targets=("${@:2}")
    if (($# == 0)); then
        corpus=build/fuzz/brief options=(-seed=1 "-runs=$BRIEF_FUZZ_RUNS")
        rm -rf "$corpus"
    fi
    need_fuzzer
    step "Building the fuzzers"
    build fuzz fuzz
    ((${#targets[@]})) || mapfile -t targets < <(build/fuzz/fuzz)

    step "Fuzzing ${#targets[@]} targets side by side"
    local name jobs=() job failed=0
    for name in "${targets[@]}"; do
        fuzz_target "$name" "$corpus" "${options[@]}" &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do
        wait "$job" || failed=1
    done
    ((failed == 0)) || die "fuzzing found a fault"
}
