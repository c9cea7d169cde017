"""The packaged programs on CPUs without AVX2, where qemu makes such an instruction fatal."""

import platform
from pathlib import Path

import pytest
from common import as_sets, count_errors, unpack
from machine import DEB, succeed
from station import Station

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86-64 CPUs")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    succeed("dpkg-deb", "--extract", DEB, folder)
    return folder / "usr/bin"


@pytest.fixture(params=["qemu64", "Nehalem", "SandyBridge"])  # SSE3, SSE4.2 and AVX
def emulate(request, programs):
    def words_for(program, *arguments):
        return ["qemu-x86_64", "-cpu", request.param, programs / Path(program).name, *arguments]

    return words_for


@pytest.mark.parametrize(
    "settings",
    [[], ["resampler.kind=fused", "detector.kind=trellis", "equalizer.enabled=true"]],
    ids=["defaults", "other stages"],
)
def test_demod_makes_no_error(emulate, capture, tmp_path, settings):
    flags = ["-o", tmp_path / "a.bits", *capture.flags, *as_sets(settings)]
    summary = succeed(*emulate("pcmfm", "demod", capture.path, *flags))
    assert "cpu (plain)" in summary
    assert count_errors(capture.sent, unpack((tmp_path / "a.bits").read_bytes())) == 0


def test_the_daemon_makes_no_error(emulate, capture, tmp_path, sockets, spawn):
    station = Station(tmp_path, sockets, lambda words, **options: spawn(emulate(*words), **options))
    station.play(capture)
    assert "cpu (plain)" in station.log
    assert count_errors(capture.sent, unpack(station.stop())) == 0


def test_asking_for_avx2_is_refused(emulate, capture):
    flags = ["-o", "-", *capture.flags, "--set=detector.simd=avx2"]
    assert "cannot run avx2" in succeed(*emulate("pcmfm", "demod", capture.path, *flags), status=2)
