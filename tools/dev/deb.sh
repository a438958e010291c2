# shellcheck shell=bash
# The Debian package.

# Builds from the release tarball, so that a file missing there cannot reach the package.
command_deb() {
    need_packages "${BUILD_PACKAGES[@]}" "${DEB_PACKAGES[@]}"
    step "Making the tarball"
    rm -rf build/deb build/release/springclean-*.tar.gz
    mkdir -p build/deb
    quietly build release dist
    mv build/release/springclean-*.tar.gz build/deb
    tar -C build/deb -xf build/deb/springclean-*.tar.gz

    step "Building the package"
    (cd build/deb/springclean-*/ && quietly dpkg-buildpackage --build=binary --no-sign)
    step "lintian"
    lintian --allow-root --fail-on error,warning build/deb/springclean_*.deb
    ls build/deb/springclean_*.deb
}
