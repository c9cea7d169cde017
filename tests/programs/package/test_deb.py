"""The package: what it holds, and its life from install to purge."""

import re

import pytest
from common import ROOT
from machine import DEB, succeed

CONFIG = "/etc/pcmfm/pcmfmd.conf"
WANTED = "/etc/systemd/system/multi-user.target.wants"
RECORDINGS = ["/var/lib/pcmfmd/a.ch10", "/var/lib/pcmfmd@east/b.ch10"]
BOTH_UNITS = "pcmfmd.service pcmfmd@*.service"


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    """The same package with a higher version, and a change to the configuration that it ships."""
    folder = tmp_path_factory.mktemp("next")
    succeed("dpkg-deb", "--raw-extract", DEB, folder / "files")
    succeed("sed", "-i", "/^Version:/s/$/+1/", folder / "files/DEBIAN/control")
    succeed("sed", "-i", "$a # from the next release", folder / f"files{CONFIG}")
    succeed("dpkg-deb", "-Znone", "--build", folder / "files", folder / "next.deb")
    return folder / "next.deb"


def enabled_units(machine):
    return sorted(link.name for link in machine.path(WANTED).glob("pcmfmd*"))


def test_it_demodulates_from_any_folder_without_the_checkout(installed, capture):
    assert not installed.path(ROOT / "Makefile").exists()
    assert installed.count_errors_in(capture) == 0


def test_it_brings_a_user_and_a_configuration_but_enables_nothing(installed):
    assert installed.run("getent", "passwd", "pcmfm").endswith("/nologin\n")
    installed.run("runuser", "-u", "pcmfm", "--", "pcmfmd", "--config", CONFIG, "--check")
    assert enabled_units(installed) == []


def test_every_file_is_there_with_its_checksum(installed):
    assert installed.run("dpkg", "--verify", "pcmfm") == ""
    assert "usr/bin/pcmfmd" in succeed("dpkg-deb", "--info", DEB, "md5sums")


def test_it_depends_on_the_package_of_every_library_that_it_links(installed):
    depends = re.findall(r"[a-z][\w.+-]+", succeed("dpkg-deb", "--field", DEB, "Depends"))
    headers = installed.run("objdump", "-p", "/usr/bin/pcmfm", "/usr/bin/pcmfmd")
    libraries = set(re.findall(r"NEEDED +(\S+)", headers))
    assert libraries
    for library in libraries:
        owners = re.findall(r"^[^:]+", installed.run("dpkg", "-S", f"*/{library}"), re.MULTILINE)
        assert set(owners) & set(depends), library


def test_lintian_misses_only_a_licence():
    report = succeed("lintian", "--allow-root", "--fail-on=none", DEB)
    assert set(report.splitlines()) <= {"E: pcmfm: no-copyright-file"}


def test_an_upgrade_keeps_an_edited_configuration(machine, next_release):
    machine.install()
    edited = machine.path(CONFIG).read_text().replace("2e6", "5e6")
    machine.write(CONFIG, edited)
    machine.install()  # with no change of ours, there is nothing to ask
    machine.install(next_release, "--force-confdef")
    assert machine.path(CONFIG).read_text() == edited
    assert "from the next release" in machine.path(f"{CONFIG}.dpkg-dist").read_text()


@pytest.mark.parametrize("units", [[], ["pcmfmd.service", "pcmfmd@east.service"]], ids=len)
def test_an_upgrade_leaves_enabled_what_was_and_nothing_else(machine, next_release, units):
    machine.install()
    for unit in units:
        machine.run("systemctl", "enable", unit)
    machine.install(next_release)
    assert enabled_units(machine) == units


def test_removing_keeps_the_configuration_and_purging_keeps_the_recordings(machine):
    machine.install()
    listed = machine.run("dpkg", "--listfiles", "pcmfm").splitlines()
    ours = {name for name in listed if "pcmfm" in name}
    machine.run("systemctl", "enable", "pcmfmd", "pcmfmd@east")
    for name in [*RECORDINGS, "/var/cache/pcmfmd@east/kernel"]:
        machine.write(name, "data")

    machine.run("dpkg", "--remove", "pcmfm")
    assert {name for name in ours if machine.path(name).exists()} == {"/etc/pcmfm", CONFIG}

    machine.run("dpkg", "--purge", "pcmfm")
    assert not machine.path("/etc/pcmfm").exists()
    assert not machine.path("/var/cache/pcmfmd@east").exists()
    assert enabled_units(machine) == []
    assert [machine.path(name).read_text() for name in RECORDINGS] == ["data", "data"]
    machine.run("getent", "passwd", "pcmfm")


@pytest.mark.parametrize("is_booted", [True, False])
def test_a_running_systemd_is_told_to_restart_on_upgrade_and_stop_on_removal(
    machine, next_release, is_booted
):
    machine.write("/usr/bin/systemctl", '#!/bin/sh\necho "$*" >>/run/orders\n')
    if is_booted:
        machine.path("/run/systemd/system").mkdir(parents=True)

    def orders_during(step, *arguments):
        machine.write("/run/orders", "")
        step(*arguments)
        return machine.path("/run/orders").read_text().splitlines()

    orders = [
        orders_during(machine.install),
        orders_during(machine.install, next_release),
        orders_during(machine.run, "dpkg", "--remove", "pcmfm"),
    ]
    reload = "--system daemon-reload"
    expected = [[reload], [reload, f"try-restart {BOTH_UNITS}"], [f"stop {BOTH_UNITS}", reload]]
    assert orders == (expected if is_booted else [[], [], []])
