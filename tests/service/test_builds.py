"""Each way to get springclean gives a whole, working installation."""

import os

import pytest

from support import Program, counts, snapshot
from support.machine import run
from support.program import ROOT

pytestmark = [pytest.mark.all, pytest.mark.xdist_group("package")]

# Under the prefix, beside the pages of docs/.
ESSENTIAL_FILES = {
    "bin/springclean",
    "lib/systemd/catalog/springclean.catalog",
    "lib/systemd/system/springclean-sweep@.service",
    "lib/systemd/system/springclean-sweep@.timer",
    "lib/systemd/system/springclean@.service",
    "lib/sysusers.d/springclean.conf",
    "lib/tmpfiles.d/springclean.conf",
    "share/bash-completion/completions/springclean",
    "share/doc/springclean/examples/springclean.yaml",
    "share/man/man5/springclean.yaml.5",
    "share/man/man8/springclean.8",
    "share/springclean/springclean.dashboard.json",
    "share/springclean/springclean.rules.yml",
    "share/zsh/site-functions/_springclean",
}
ONLY_IN_THE_PACKAGE = {"share/doc/springclean/changelog", "share/doc/springclean/copyright"}


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def packaged_files(package, tmp_path_factory):
    """By the names that `make install` gives them: Debian compresses some and moves one."""
    folder = tmp_path_factory.mktemp("package")
    run("dpkg-deb", "--extract", package, folder)
    assert os.listdir(folder) == ["usr"]
    return {
        name.removesuffix(".gz").replace("zsh/vendor-completions", "zsh/site-functions")
        for name in files_under(folder / "usr")
    }


def install(source, build, prefix):
    build.mkdir(exist_ok=True)
    run(source / "configure", f"--prefix={prefix}", "CFLAGS=-O0", cwd=build)
    run("make", f"-j{os.cpu_count()}", "install", cwd=build)


def assert_works(prefix, server, store):
    store.live()
    expected = snapshot(server)
    store.leak(kinds=["sentinels", "index_members"])
    with Program(prefix / "bin/springclean", prefix.parent) as installed:
        assert counts(installed.sweep(server)) == {"sentinels": 1, "index_members": 1}
    assert snapshot(server) == expected
    for unit in (prefix / "lib/systemd/system").glob("*.service"):
        assert f"\nExecStart={prefix}/bin/springclean " in unit.read_text()


def test_the_package_has_the_version_of_the_tarball(package, tarball):
    version = run("dpkg-deb", "--field", package, "Version").strip()
    assert tarball.name == f"springclean-{version}.tar.gz"


def test_the_tarball_installs_what_the_package_does_and_cleans_a_server(
    tarball, packaged_files, tmp_path, server, store
):
    run("tar", "-C", tmp_path, "-xf", tarball)
    prefix = tmp_path / "prefix"
    install(tmp_path / tarball.name.removesuffix(".tar.gz"), tmp_path / "build", prefix)
    assert files_under(prefix) == packaged_files - ONLY_IN_THE_PACKAGE
    assert files_under(prefix) >= ESSENTIAL_FILES
    assert_works(prefix, server, store)


def test_a_clone_builds_in_its_tree_and_cleans_a_server(tmp_path, server, store):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run("git", "clone", ROOT.as_uri(), clone)
    run("autoreconf", "-i", cwd=clone)
    install(clone, clone, prefix)
    assert files_under(prefix) >= ESSENTIAL_FILES
    assert_works(prefix, server, store)
    assert run("git", "status", "--porcelain", cwd=clone) == ""
