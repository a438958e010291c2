"""One tarball and one package serve every test that needs them."""

import os

import pytest

from support.machine import run
from support.program import ROOT


@pytest.fixture(scope="session")
def package():
    """Tests that use this carry the xdist_group "package", so that only one worker builds it."""
    run(ROOT / "dev", "deb", env=os.environ | {"DEB_BUILD_OPTIONS": "nocheck"})
    (path,) = (ROOT / "build/deb").glob("springclean_*.deb")
    return path


@pytest.fixture(scope="session")
def tarball(package):
    """What the package was built from."""
    (path,) = package.parent.glob("springclean-*.tar.gz")
    return path
