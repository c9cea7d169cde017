"""From a git URL to an installed receiver."""

import os
import re
import tempfile
from pathlib import Path

import pytest
from common import ROOT
from machine import Machine, succeed

MAKE = ["make", f"-j{len(os.sched_getaffinity(0))}", "CUDA=no", "CFLAGS=-O1"]
NOBODY = {"user": "nobody", "group": "nogroup", "extra_groups": []}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Built by a user without privileges, who cannot enter pytest's own folders."""
    origin = tmp_path_factory.mktemp("origin")  # so that the working files are what is tested
    git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}", "-c", "user.name=test"]
    for words in (
        ["init"],
        ["add", "--", ".", ":!.*"],
        ["-c", "user.email=", "commit", "-m", "Test"],
    ):
        succeed(*git, *words, cwd=ROOT)
    with tempfile.TemporaryDirectory(prefix="pcmfm") as folder:
        succeed("git", "clone", origin.as_uri(), folder)
        succeed("chown", "-R", "nobody:nogroup", folder)
        succeed(*MAKE, cwd=folder, **NOBODY)
        yield Path(folder)


@pytest.fixture
def machine(tmp_path, clone):
    with Machine(tmp_path, clone) as fresh:
        yield fresh


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_make_install_leaves_a_receiver_that_needs_no_checkout(machine, clone, capture):
    machine.run(*MAKE, "install", folder=clone)
    assert succeed("find", clone, "-user", "root") == ""
    machine.hide(clone)
    assert machine.count_errors_in(capture) == 0
    machine.run("pcmfmd", "--config", "/etc/pcmfm/pcmfmd.conf", "--check")
    machine.run("man", "--where", "pcmfm", "pcmfmd", "pcmfmd.conf")
    assert machine.run("systemd-analyze", "verify", "pcmfmd.service", "pcmfmd@east.service") == ""


def test_installing_again_and_uninstalling_spare_the_configuration(machine, clone):
    places = ["PREFIX=/srv/radio", "SYSCONFDIR=/srv/radio/etc"]
    machine.run(*MAKE, "install", *places, folder=clone)
    unit = machine.path("/srv/radio/lib/systemd/system/pcmfmd@.service").read_text()
    assert unit.count("/srv/radio/bin/pcmfmd --config /srv/radio/etc/pcmfm/%i.conf") == 2

    machine.write("/srv/radio/etc/pcmfm/pcmfmd.conf", "edited")
    machine.run(*MAKE, "install", *places, folder=clone)
    machine.run(*MAKE, "uninstall", *places, folder=clone)
    assert files_under(machine.path("/srv/radio")) == {"etc/pcmfm/pcmfmd.conf"}
    assert machine.path("/srv/radio/etc/pcmfm/pcmfmd.conf").read_text() == "edited"


def test_make_deb_needs_no_root_compiles_nothing_and_gives_the_same_bytes_again(clone):
    def make_deb():
        return Path(succeed(*MAKE, "deps", "deb", cwd=clone, **NOBODY).splitlines()[-1])

    built_ns = (clone / "build/pcmfm").stat().st_mtime_ns
    package = make_deb()
    assert (clone / "build/pcmfm").stat().st_mtime_ns == built_ns
    assert package.parent == clone / "build"
    version = succeed(clone / "build/pcmfm", "--version").split()[1]
    assert succeed("dpkg-deb", "--field", package, "Version").strip() == version
    listing = succeed("dpkg-deb", "--contents", package)
    assert set(re.findall(r"^\S+ (\S+)", listing, re.MULTILINE)) == {"root/root"}
    first = package.read_bytes()
    assert make_deb().read_bytes() == first
