"""Signals whose modulation index is outside the usual range, stated or found."""

from dataclasses import replace

import numpy as np
import pytest
from scene import BIT_RATE_HZ, Scene, search_range
from transmitter import Transmitter
from trials import EDGE_BITS

pytestmark = pytest.mark.usefixtures("either_receiver")

NO_FILTER, NARROW_FILTER = 20, 0.5  # cutoffs
SAMPLES_PER_BIT = 26


def errors(reception, sent):
    return reception.wrong(sent)[EDGE_BITS:-EDGE_BITS].sum()


@pytest.mark.parametrize(
    ("index", "cutoff", "told"),
    [
        (1.3, 0.7, "auto"),
        (2, NO_FILTER, "auto"),
        (4, NARROW_FILTER, "auto"),
        (10, 0.7, "auto"),
        (3, NO_FILTER, "3.4"),
        (10, NARROW_FILTER, "9"),
    ],
)
def test_a_link_is_received_and_measured(index, cutoff, told):
    scene = Scene(1, SAMPLES_PER_BIT)
    carrier = -0.3 * index
    link = Transmitter(3000, 14, mod_index=index, filter_cutoff=cutoff, carrier=carrier)
    sent = scene.send(replace(link, clock_error=0.009))
    reception = scene.receive(f"signal.mod_index={told}")
    report = reception.report
    assert errors(reception, sent) == 0 and report["locked_bits"] > 2990
    assert report["mod_index"] == pytest.approx(index / 1.009, rel=0.02)
    assert report["ebn0_db"] == pytest.approx(14, abs=0.5)
    assert report["bit_rate_hz"] / BIT_RATE_HZ == pytest.approx(1.009, abs=2e-4)
    assert report["frequency_offset_hz"] / BIT_RATE_HZ == pytest.approx(carrier, abs=0.02)


@pytest.mark.parametrize("carrier", [-0.42, 0.1, 0.36])
def test_the_lowest_index_is_found(carrier):
    scene = Scene(1)
    sent = scene.send(Transmitter(6000, 18, mod_index=0.3, carrier=carrier))
    reception = scene.receive()
    assert errors(reception, sent) == 0 and reception.report["locked_bits"] > 5500
    assert reception.report["mod_index"] == pytest.approx(0.3, rel=0.03)


@pytest.mark.parametrize("idle", ["1100", "01111110"])
def test_data_is_received_from_its_first_bit_after_an_idle_pattern(idle):
    """Such a pattern has no lone bits, so it might be data at half the rate, and gets no lock."""
    scene = Scene(1, 14)
    bits = np.append(np.resize([int(bit) for bit in idle], 9000), scene.rng.integers(0, 2, 600))
    sent = scene.send(Transmitter(ebn0_db=20, mod_index=4), bits=bits.astype(np.uint8))
    reception = scene.receive()
    assert errors(reception, sent) == 0
    assert reception.report["locked_bits"] == pytest.approx(600, abs=100)


def test_lock_comes_back_after_a_fade_in_an_idle_pattern():
    scene = Scene(1, 12)
    bits = np.append(scene.rng.integers(0, 2, 500), np.resize([1, 1, 0, 0], 3000))
    scene.send(Transmitter(ebn0_db=20, mod_index=4), bits=bits.astype(np.uint8))
    scene.fade(1500, 15)
    assert scene.demodulate()[1]["locked_bits"] > 3400


@pytest.mark.parametrize("ebn0_db", [14, 25, 40])
def test_the_noise_after_a_packet_gets_no_lock(ebn0_db):
    scene = Scene(1, 14)
    scene.wait(300)
    scene.send(Transmitter(300, ebn0_db, mod_index=3, filter_cutoff=NO_FILTER))
    scene.wait(10_000)
    assert scene.demodulate()[1]["locked_bits"] == pytest.approx(300, abs=70)


def test_bursts_of_any_index_may_follow_each_other():
    scene = Scene(1, SAMPLES_PER_BIT)
    bursts = []
    for index in (4, 0.7, 1.6, 8, 0.6, 3):
        scene.wait(scene.rng.uniform(300, 2000))
        bursts.append(scene.send(Transmitter(200, 15, mod_index=index, carrier=0.3 * index)))
    scene.wait(100)
    reception = scene.receive()
    assert [errors(reception, sent) for sent in bursts] == [0] * len(bursts)
    assert reception.report["locked_bits"] < 300 * len(bursts)


def test_the_phase_is_used_and_the_soft_bits_foretell_the_errors():
    """Deciding each bit by its energy would get one in 25 wrong."""
    scene = Scene(1, 16)
    sent = scene.send(Transmitter(20_000, 7, mod_index=2.7))
    reception = scene.receive()
    foretold = (1 / (1 + np.exp(abs(reception.find(sent).astype(float)) / 8))).sum()
    assert errors(reception, sent) < 150
    assert 0.5 < foretold / errors(reception, sent) < 2


@pytest.mark.parametrize(
    "faults",
    [
        {"phase_noise_degrees": 40},
        {"vibration_deviation": 0.2, "vibration_rate": 0.005},
        {"data": "runs of 500"},
        {"data": "mostly zeros"},
        {"doppler_per_bit": 1e-4},
    ],
    ids=str,
)
def test_a_strong_link_bears(faults):
    scene = Scene(1, SAMPLES_PER_BIT)
    sent = scene.send(Transmitter(4000, 18, mod_index=3.5, **faults))
    assert errors(scene.receive(), sent) == 0


def test_a_wide_search_range_and_a_strong_neighbour():
    scene = Scene(1, 50)
    sent = scene.send(Transmitter(2000, 18, mod_index=4, carrier=-9))
    scene.interfere(Transmitter(2100, 38, carrier=-14.2))
    assert errors(scene.receive(search_range(10)), sent) == 0


@pytest.mark.parametrize("carrier", [6.7, -10.3, 11.4])
def test_a_far_stronger_neighbour_does_not_pass_for_a_wide_signal(carrier):
    scene = Scene(1, 40)
    sent = scene.send(Transmitter(1500, 13))
    scene.interfere(Transmitter(1600, 55, carrier=carrier))
    assert errors(scene.receive(), sent) == 0


def test_the_count_is_kept_through_a_fade():
    scene = Scene(1, 16)
    sent = scene.send(Transmitter(12_000, 15, mod_index=4, clock_error=3e-3))
    scene.fade(5000, 5000)
    reception = scene.receive()
    assert not np.delete(reception.wrong(sent), np.s_[4990:10_050])[EDGE_BITS:-EDGE_BITS].any()
    assert reception.report["locked_bits"] == pytest.approx(7000, abs=100)


@pytest.mark.parametrize(
    "others",
    [
        [{"carrier": 2.2}],
        [{"carrier": 2.2}, {"carrier": -2.2}],
        [{"carrier": 5.5}],
        [{"carrier": 3, "mod_index": 3}],
        [{"mod_index": 8, "clock_error": -0.5}],
        [{"mod_index": 4, "clock_error": 0.05}],
        [{"mod_index": 3, "clock_error": 1, "filter_cutoff": NO_FILTER}],
    ],
    ids=[
        "a neighbour",
        "two",
        "aliased",
        "a wide one",
        "half the rate",
        "5 % fast",
        "twice the rate",
    ],
)
def test_there_is_no_lock_on(others):
    scene = Scene(1, 11)
    scene.wait(3000)
    for faults in others:
        scene.interfere(Transmitter(6000, 35, **faults))
    assert scene.demodulate()[1]["locked_bits"] == 0


def test_a_signal_is_found_after_more_false_starts_than_the_search_allows_for():
    scene = Scene(1, SAMPLES_PER_BIT)
    for _ in range(70):
        scene.wait(700)
        scene.append(10 * scene.noise(scene.count_samples(100)))
    scene.wait(700)
    scene.send(Transmitter(int(BIT_RATE_HZ) + 10_000, 21, mod_index=4))
    assert scene.demodulate()[1]["locked_bits"] > 5000
