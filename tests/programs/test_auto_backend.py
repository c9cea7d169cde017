"""What `auto` means for the resampler and the back end."""

import pytest
from common import ROOT, as_sets, run


def demod(capture, *settings, piped=False):
    options = {"input": capture.path.read_bytes()} if piped else {}
    flags = [*capture.flags, *as_sets(["output.format=soft", *settings])]
    return run("pcmfm", "demod", "-" if piped else capture.path, "-o", "-", *flags, **options)


@pytest.mark.emulated
def test_a_short_file_is_resampled_by_fused_on_the_cpu(capture, why_no_gpu):
    done = demod(capture)
    assert "on cpu" in done.stderr and ", because " in done.stderr
    assert why_no_gpu or "because a GPU would be no faster" in done.stderr
    assert done.stdout == demod(capture, "detector.backend=cpu", "resampler.kind=fused").stdout


@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_a_pipe_with_much_work_goes_wholly_to_the_gpu(capture, backend):
    assert "on cuda, wholly on GPU" in demod(capture, piped=True).stderr


@pytest.mark.emulated
def test_the_shipped_configuration_has_liquid_and_msd(capture, backend):
    shipped = ROOT / "config/pcmfmd.conf"
    checked = " ".join(run("pcmfmd", "--config", shipped, "--check").stdout.decode().split())
    assert 'kind = "liquid"' in checked and 'kind = "msd"' in checked
    flags = [*capture.flags, f"--config={shipped}", f"--set=detector.backend={backend}"]
    done = run("pcmfm", "demod", capture.path, "-o", "-", *flags)
    assert {"cpu": "on cpu", "cuda": "on cuda, on GPU"}[backend] in done.stderr
