"""What the trellis gains over MSD, and what the soft bits of both are worth."""

import numpy as np
import pytest
from transmitter import Transmitter
from trials import CLEAN, Trial

SOFT_STEPS_PER_NAT = 8


def receive_with_each(trial, bits, ebn0_db, backend):
    scene, sent = trial.stage(bits, ebn0_db, seed=1)
    return sent, *(
        scene.receive(f"detector.backend={backend}", f"detector.kind={kind}")
        for kind in ("msd", "trellis")
    )


def test_the_trellis_nears_the_bound(backend):
    sent, msd, trellis = receive_with_each(CLEAN, 400_000, 6, backend)
    assert trellis.wrong(sent).mean() < 1.25e-3  # 0.3 dB from the bound
    assert trellis.wrong(sent).sum() < 0.75 * msd.wrong(sent).sum()


@pytest.mark.parametrize("degrees", [5, 10, 15])
def test_the_trellis_forgets_as_fast_as_the_phase_wanders(backend, degrees):
    """With the memory that suits a clean link, it would make many times MSD's errors."""
    trial = Trial(Transmitter(phase_noise_degrees=degrees))
    sent, msd, trellis = receive_with_each(trial, 150_000, 6, backend)
    assert trellis.wrong(sent).sum() < 1.15 * msd.wrong(sent).sum()


@pytest.mark.parametrize("ebn0_db", [3, 6])
def test_soft_bits_are_wrong_as_often_as_they_say(backend, ebn0_db):
    sent, *receptions = receive_with_each(CLEAN, 300_000, ebn0_db, backend)
    for reception in receptions:
        nats = np.abs(reception.find(sent)) / SOFT_STEPS_PER_NAT
        wrong = reception.wrong(sent)
        for least, most in ((0.5, 1.5), (1.5, 3), (3, np.inf)):
            chosen = (least <= nats) & (nats < most)
            foretold = np.sum(1 / (1 + np.exp(nats[chosen])))
            assert 1 / 1.7 < wrong[chosen].sum() / foretold < 1.7


@pytest.mark.parametrize("kind", ["msd", "trellis"])
def test_the_back_ends_agree(backend, kind):
    """Rounding differs between SIMD widths and the GPU, which turns a few near ties."""
    scene, _ = CLEAN.stage(100_000, 4, seed=1)
    keys = (f"detector.kind={kind}", "resampler.kind=liquid")  # so that both share a synchroniser
    plain = scene.receive(*keys, "detector.backend=cpu", "detector.simd=plain").soft.astype(int)
    fast = scene.receive(*keys, f"detector.backend={backend}").soft
    assert len(fast) == len(plain)
    assert np.count_nonzero(abs(fast - plain) > 2) < 100
