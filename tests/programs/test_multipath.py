"""`pcmfm gen --echo` and the equalizer, through both programs."""

import numpy as np
import pytest
from common import count_errors, run, unpack
from rig import demodulate, generate
from test_long_files import CHUNK_BITS
from transmitter import Transmitter, transmit

ENABLED = "equalizer.enabled=true"
HARSH = "0.8,2.5,150"


@pytest.mark.parametrize("code", ["nrz-l", "biphase-l"])
def test_gen_counts_an_echo_in_bits_of_data_and_in_degrees(tmp_path, code):
    def samples(**more):
        capture = generate(tmp_path, 500, "cf32", 8e5, ebn0="none", code=code, **more)
        return np.fromfile(capture.path, np.complex64)

    direct, both = samples(), samples(echo="0.75,1.5,90,100")
    turn = 0.75j * np.exp(2j * np.pi * 100 / 8e5 * np.arange(len(direct)))
    assert both[12:] == pytest.approx((direct[12:] + turn[12:] * direct[:-12]) / 1.25, abs=1e-3)


def test_a_notch_at_the_carrier_does_not_mislead_the_search_for_the_index(tmp_path):
    """The notch leaves the two tones, so that random data looks a little like a run."""
    capture = generate(tmp_path, 300_000, "ci16", 8e5, ebn0=15, echo="0.8,1,180")
    found, given = (
        count_errors(capture.sent, unpack(demodulate(capture, f"signal.mod_index={index}")[0]))
        for index in ("auto", "0.7")
    )
    assert 500 < found < 1.6 * given


@pytest.mark.parametrize("resampler", ["liquid", "fused"])
def test_it_clears_an_echo_and_reports_its_response(tmp_path, backend, resampler):
    capture = generate(tmp_path, ebn0=18, echo=HARSH, frequency_offset=200e3)
    settings = [f"detector.backend={backend}", f"resampler.kind={resampler}"]
    settings += ["signal.frequency_offset=200e3"]
    packed, report = demodulate(capture, *settings)
    assert count_errors(capture.sent, unpack(packed)) > 500
    assert report["channels"][0]["equalizer"] is None

    packed, report = demodulate(capture, *settings, ENABLED)
    assert count_errors(capture.sent, unpack(packed)) == 0
    equalizer = report["channels"][0]["equalizer"]
    assert equalizer["active"]
    near = [point for point in equalizer["response"] if abs(point["frequency_hz"] - 200e3) < 20e3]
    notch_hz = 200e3 + (150 - 180) / 360 / 2.5 * capture.bit_rate
    peak = max(near, key=lambda point: point["gain_db"])
    assert peak["frequency_hz"] == pytest.approx(notch_hz, abs=3e3)


def test_without_an_echo_it_stands_aside(capture):
    packed, report = demodulate(capture, ENABLED, "output.format=soft")
    assert packed == demodulate(capture, "output.format=soft")[0]
    assert report["channels"][0]["equalizer"] == {"active": False, "response": []}


@pytest.mark.parametrize("fill", [0xDEAD, 0xF0F0, 0xCCCC, 0x1234])
@pytest.mark.parametrize("live_words", [4, 14])
def test_it_takes_no_repeating_fill_word_for_an_echo(tmp_path, backend, fill, live_words):
    rng = np.random.default_rng(1)
    frames = np.full((40, 64), fill, ">u2")
    frames[:, :2] = 0xFE6B, 0x2840
    frames[:, 2:][:, :live_words] = rng.integers(1 << 16, size=(len(frames), live_words))
    sent, signal = transmit(Transmitter(ebn0_db=12), 8, rng, unpack(frames.tobytes()))
    noise = rng.normal(0, np.sqrt(0.5), 2 * len(signal)).view(complex)
    path = tmp_path / "frames.iq"
    (signal + noise).astype(np.complex64).tofile(path)
    link = [
        "--format=cf32",
        "--sample-rate=8M",
        "--bit-rate=1M",
        f"--set=detector.backend={backend}",
    ]
    packed = run("pcmfm", "demod", path, "-o", "-", f"--set={ENABLED}", *link).stdout
    assert count_errors(sent, unpack(packed)) < 5


@pytest.mark.threaded
def test_a_moving_echo_stronger_than_the_direct_ray_slips_at_no_splice(tmp_path):
    capture = generate(tmp_path, CHUNK_BITS + 100_000, "ci8", 4e5, ebn0=20, echo="1.4,3,0,0.2")
    packed, report = demodulate(capture, ENABLED)
    assert count_errors(capture.sent, unpack(packed)) < 10
    assert report["channels"][0]["equalizer"]["active"]


@pytest.mark.threaded
def test_the_daemon_shows_it_in_its_status_and_its_log(tmp_path, station, backend):
    capture = generate(tmp_path, 40_000, ebn0=18, echo=HARSH)
    station.start(capture, ENABLED, f"detector.backend={backend}")
    sender = station.open_sender()
    data = capture.path.read_bytes()
    sender.send(data[:-40_000])
    trickle = (data[at : at + 4] for at in range(len(data) - 40_000, len(data), 4))

    def page_has_a_response(_):
        sender.send(next(trickle))  # a stalled input has none
        page = run("pcmfm", "status", station.endpoints["status"]).stdout.decode()
        return "equalizer\n  active          yes\n  highest gain" in page and "█" in page

    station.wait_for_status(page_has_a_response)
    station.wait_for_status(
        lambda _: sender.send(next(trickle)) or "equalizer active" in station.log
    )
    sender.send(b"".join(trickle))
    stalled = station.wait_for_status(
        lambda status: (
            status["input"]["state"] == "stalled"
            and status["channels"][0]["bits"] >= len(capture.sent) - 2
        )
    )
    assert stalled["channels"][0]["equalizer"] == {"active": False, "response": []}
    assert count_errors(capture.sent, unpack(station.stop())) < 10
