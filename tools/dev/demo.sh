# shellcheck shell=bash

command_demo() {
    (($# == 0)) || die "usage: ./dev demo"
    need_packages "${BUILD_PACKAGES[@]}" "${DEMO_PACKAGES[@]}"
    command_build release
    PYTHONPATH=tests exec "$PYTHON" tools/demo.py build/release/springclean
}
