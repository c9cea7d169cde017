"""Error rates on links that are not the textbook's, with nothing set but the bit rate."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from discriminator import fewest_errors
from scene import BIT_RATE_HZ, Scene, search_range
from transmitter import Transmitter
from trials import CLEAN, IMPAIRED, INDICES, MISFITS, Trial

pytestmark = pytest.mark.usefixtures("either_receiver")

BITS = 100_000
EBN0_DB = 5
MOST_LOSS = 1.5  # in errors: about 0.35 dB, and five standard deviations of a count


def count_wrong(trial, kind, seed=1):
    scene, sent = trial.stage(BITS, EBN0_DB, seed)
    return scene.receive(f"detector.kind={kind}", *trial.settings).wrong(sent).sum()


@cache
def count_wrong_when_clean(kind):
    """On the receiver that is tried first."""
    return np.mean([count_wrong(CLEAN, kind, seed) for seed in range(4)])


@pytest.mark.parametrize("kind", ["msd", "trellis"])
@pytest.mark.parametrize("impairment", IMPAIRED)
def test_an_impairment_costs_little(impairment, kind):
    assert 300 < count_wrong_when_clean(kind) < 700
    assert count_wrong(IMPAIRED[impairment], kind) < MOST_LOSS * count_wrong_when_clean(kind)


@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
@pytest.mark.parametrize("kind", ["msd", "trellis"])
def test_the_gpu_errs_within_chance_of_the_host(kind):
    """McNemar's test, on each link and on all together, which would show 2 % more errors.

    It counts the bits that only one of the two gets wrong. Those come in pairs and bursts, so the
    deviation is taken from the blocks' own differences.
    """

    def assert_alike(differences):
        assert abs(differences.sum()) <= 4 * np.sqrt(np.square(differences).sum())

    differences = []
    for trial in (CLEAN, *IMPAIRED.values()):
        scene, sent = trial.stage(2 * BITS, EBN0_DB, seed=1)
        keys = (f"detector.kind={kind}", *trial.settings)
        gpu = scene.receive(*keys).wrong(sent)
        host = scene.receive(*keys, "detector.backend=cpu").wrong(sent)
        differences.append((gpu.astype(int) - host).reshape(-1, 1000).sum(axis=1))
        assert_alike(differences[-1])
    assert_alike(np.concatenate(differences))


@pytest.mark.parametrize("ebn0_db", [4, 7, 12])
def test_a_long_calm_does_not_hide_a_step_in_the_clock(ebn0_db):
    for seed in range(6):
        scene, sent = Trial(Transmitter(clock_step=5e-4)).stage(60_000, ebn0_db, seed)
        assert scene.receive().wrong(sent)[:-100].mean() < 0.03


@pytest.mark.parametrize(("index", "told"), INDICES.items())
def test_the_modulation_index_is_found(index, told):
    """At 0.3 the two tones are so close that it takes 15 dB."""
    scene, sent = Trial(Transmitter(mod_index=index)).stage(30_000, 15 if index < 0.4 else 13, 1)
    reception = scene.receive(f"signal.mod_index={told}")
    assert reception.wrong(sent).sum() <= 4
    assert reception.report["mod_index"] == pytest.approx(index, abs=0.02)


def test_a_low_index_is_measured_without_bias():
    """At this level a short window seems safe, but its errors would pull the estimate."""
    scene, _ = Trial(Transmitter(mod_index=0.3)).stage(BITS, 9, seed=1)
    found = scene.receive("signal.mod_index=0.35").report["mod_index"]
    assert found == pytest.approx(0.3, abs=0.003)


@pytest.mark.parametrize(
    ("index", "told"), [(0.3, 0.3), (0.45, "auto"), (0.7, "auto"), (2.06, 1.93)]
)
def test_biased_data_is_heard_at_any_carrier(index, told):
    """It lets an error in the index pass for one in the carrier."""
    for carrier in np.arange(-0.2, 0.21, 0.04):
        transmitter = Transmitter(data="mostly zeros", mod_index=index, carrier=carrier)
        scene, sent = Trial(transmitter).stage(10_000, 16, seed=1)
        reception = scene.receive(f"signal.mod_index={told}")
        assert reception.wrong(sent).sum() <= 4
        assert reception.report["window"] > 6.5


@pytest.mark.parametrize(("carrier", "reach"), [(-3.9, 4), (17.3, 20), (-480.6, 500)])
def test_a_slow_link_is_found_far_from_the_centre(carrier, reach):
    scene = Scene(1, samples_per_bit=2 * reach + 6)
    sent = scene.send(Transmitter(3000, 13, carrier=carrier))
    reception = scene.receive(search_range(reach))
    assert reception.wrong(sent).sum() <= 4
    found = reception.report["frequency_offset_hz"] / BIT_RATE_HZ
    assert found == pytest.approx(carrier, abs=0.01)


@pytest.mark.parametrize("seed", range(2))
def test_a_wide_search_stays_put_during_a_run(seed):
    scene = Scene(seed, samples_per_bit=16)
    sent = scene.send(Transmitter(50_000, 12, "runs of 500", mod_index=2.1, carrier=0.2))
    assert scene.receive(search_range(4), "signal.mod_index=2.1").wrong(sent).sum() <= 4


@pytest.mark.parametrize("gain_db", [-60, -10, 10, 60])
def test_dc_is_learnt_again_when_the_gain_steps(gain_db):
    scene, _ = IMPAIRED["DC 10 dB above the signal"].stage(10_000, 13, seed=1)
    later, sent = IMPAIRED["DC 10 dB above the signal"].stage(10_000, 13, seed=2)
    sent.start_bit = round(len(scene.samples) / scene.samples_per_bit)
    scene.append(later.samples * np.float32(10 ** (gain_db / 20)))
    assert scene.receive().wrong(sent)[1000:].sum() <= 4


def test_a_wide_search_finds_a_mirrored_signal():
    scene = Scene(1, samples_per_bit=16)
    sent = scene.send(Transmitter(10_000, 13, carrier=3.3))
    scene.samples = np.complex64(1j) * scene.samples.conj()
    reception = scene.receive(search_range(5), "input.swap_iq=true")
    assert reception.wrong(sent).sum() <= 4
    assert reception.report["frequency_offset_hz"] / BIT_RATE_HZ == pytest.approx(3.3, abs=0.01)


def test_a_wide_search_passes_over_a_stronger_spur():
    spur = Transmitter(ebn0_db=10, mod_index=0, carrier=-2.6)
    scene, sent = Trial(Transmitter(carrier=3.3), (), 16, spur).stage(10_000, 13, seed=1)
    assert scene.receive(search_range(5)).wrong(sent).sum() <= 4


@pytest.mark.parametrize("ebn0_db", [10, 14])
@pytest.mark.parametrize("misfit", MISFITS)
def test_a_misfit_is_heard_as_well_as_by_a_discriminator(misfit, ebn0_db):
    transmitter = replace(MISFITS[misfit], carrier=0, clock_error=0)
    scene, sent = Trial(transmitter).stage(50_000, ebn0_db, seed=2)
    theirs = fewest_errors(scene.samples, 8, sent.bits)
    for kind in ("msd", "trellis"):
        ours = scene.receive(f"detector.kind={kind}").wrong(sent).sum()
        assert ours <= theirs + 3 * np.sqrt(ours + theirs)


def test_the_window_shortens_for_a_misfit_and_no_longer():
    wild = Transmitter(20_000, 20, vibration_deviation=0.15, vibration_rate=0.05)
    scene = Scene(1)
    sent = scene.send(wild)
    auto, fixed = (scene.receive(f"detector.window={window}") for window in ("auto", 7))
    assert auto.report["window"] <= 3
    assert fixed.report["window"] == 7
    assert auto.wrong(sent).sum() < fixed.wrong(sent).sum() / 4

    scene.send(Transmitter(180_000, 20))
    assert scene.receive().report["window"] > 5.5  # the mean
