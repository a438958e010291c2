# shellcheck shell=bash
# Formatters and linters. All of them run, so that one round shows every complaint.

# Sorts the files under the given paths, or all files, into arrays by language.
find_files() {
    C_FILES=() C_SOURCES=() PYTHON_FILES=() TYPED_FILES=() SHELL_FILES=()
    local files file
    files=$(git ls-files --cached --others --exclude-standard --error-unmatch -- "${@:-.}")
    while read -r file; do
        [[ -f $file ]] || continue
        case $file in
        *.c) C_FILES+=("$file") C_SOURCES+=("$file") ;;
        *.h) C_FILES+=("$file") ;;
        tests/*.py) PYTHON_FILES+=("$file") ;;
        *.py) PYTHON_FILES+=("$file") TYPED_FILES+=("$file") ;;
        *.sh | *.bash) SHELL_FILES+=("$file") ;;
        *) if sed -n '1p;q' "$file" | grep -qaE '^#!.*\b(ba)?sh\b'; then SHELL_FILES+=("$file"); fi ;;
        esac
    done <<<"$files"
}

# check NAME ARRAY COMMAND...: runs the command on the files in the array, if it has any.
check() {
    local -n checked_files=$2
    ((${#checked_files[@]})) || return 0
    step "$1"
    "${@:3}" "${checked_files[@]}" || FAILED+=("$1")
}

compile_strictly() {
    local objects=() file
    for file in "$@"; do
        case $file in
        src/* | tests/fuzz/*) objects+=("${file%.c}.o") ;;
        tests/unit/*) objects+=("${file%/*}/unit_tests-$(basename "$file" .c).o") ;;
        esac
    done
    build strict --keep-going built-sources "${objects[@]}"
}

tidy() {
    local flags
    build strict built-sources
    read -ra flags <<<"$(build strict print-cppflags)"
    # The flags are relative to the build folder.
    printf '../../%s\0' "$@" |
        (cd build/strict && xargs -0 -P "$CORES" -I{} clang-tidy --quiet {} -- -std=c11 "${flags[@]}") \
            2> >(grep -v ' generated\.$' >&2)
}

command_lint() {
    need_linters
    find_files "$@"
    FAILED=()
    check clang-format C_FILES clang-format --dry-run --Werror
    check layers C_FILES "$PYTHON" tools/check_layers.py
    check "ruff format" PYTHON_FILES "$RUFF" format --quiet --diff
    check "ruff check" PYTHON_FILES "$RUFF" check --quiet
    check mypy TYPED_FILES "$PYTHON" -m mypy --no-error-summary
    check shellcheck SHELL_FILES shellcheck
    check "compiler warnings" C_SOURCES compile_strictly
    check clang-tidy C_SOURCES tidy
    ((${#FAILED[@]} == 0)) || die "failed:$(printf ' [%s]' "${FAILED[@]}")"
    step "No complaints"
}

command_format() {
    need_linters
    find_files "$@"
    ((${#C_FILES[@]} == 0)) || clang-format -i "${C_FILES[@]}"
    if ((${#PYTHON_FILES[@]})); then
        "$RUFF" check --quiet --select I --fix "${PYTHON_FILES[@]}"
        "$RUFF" format --quiet "${PYTHON_FILES[@]}"
    fi
}
