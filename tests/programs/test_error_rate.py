"""Error-rate gates, from `pcmfm gen` through `pcmfm demod`."""

import pytest
from common import count_errors, unpack
from rig import demodulate, generate

EBN0_DB = 6
BITS = 300_000
# At that Eb/N0 with perfect synchronisation, by Monte Carlo, for each window.
EXPECTED_RATE = {3: 1.18e-2, 5: 3.17e-3, 7: 1.60e-3, 9: 1.20e-3}
# Either way. It is about 0.3 dB, and over four standard deviations of the smallest count.
MARGIN = 1.5
MIN_ERRORS = 200


def check_gate(capture, backend, window, *settings):
    output, report = demodulate(
        capture, f"detector.backend={backend}", f"detector.window={window}", *settings
    )
    errors = count_errors(capture.sent, unpack(output))
    assert report["backend"] == backend
    assert errors >= MIN_ERRORS
    assert EXPECTED_RATE[window] / MARGIN <= errors / BITS <= EXPECTED_RATE[window] * MARGIN
    assert report["channels"][0]["ebn0_db"] == pytest.approx(EBN0_DB, abs=0.4)


@pytest.fixture(scope="module")
def full_rate_capture(tmp_path_factory):
    link = {"sample_rate": 56e6, "bit_rate": 2e6, "frequency_offset": 37e3, "clock_ppm": 50}
    return generate(tmp_path_factory.mktemp("gate"), BITS, ebn0=EBN0_DB, **link)


@pytest.mark.parametrize("window", EXPECTED_RATE)
def test_each_window_at_56_megasamples(full_rate_capture, backend, window):
    check_gate(full_rate_capture, backend, window)


@pytest.mark.parametrize(
    ("format", "sample_rate"), [("cf32", 10e6), ("ci8", 7.3e6), ("cu8", 4.1e6)]
)
@pytest.mark.parametrize("resampler", ["liquid", "fused"])
def test_each_format_at_an_awkward_ratio(tmp_path, backend, resampler, format, sample_rate):
    capture = generate(
        tmp_path, BITS, format, sample_rate, 1e6, EBN0_DB, frequency_offset=-520e3, seed=2
    )
    check_gate(capture, backend, 7, "signal.frequency_offset=-500k", f"resampler.kind={resampler}")
