"""Measures what the bound on the look-ahead costs, for the table of docs/performance.md.

The same random links are received with the whole look-ahead and with the bound.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace

import echoes
import numpy as np
import scene as scenes
from echoes import Link, Rng, log_uniform, plain, sending, with_fill, with_ray
from interferers import Tone
from numpy.typing import NDArray
from report import print_table
from scene import Scene, search_range
from transmitter import Bits

scenes.BIT_RATE_HZ = 1000  # so a bound in milliseconds is one in bits too
LINK_BITS = 20_000
LLR_SCALE = 8  # of the soft format
STRETCH_BITS = 50
EQUALIZER = ("equalizer.enabled=true",)
SHIFTS = np.arange(-24, 25)


@dataclass(frozen=True)
class Case:
    link: Link
    settings: tuple[str, ...] = ()
    tone: Tone | None = None


def with_tone(rng: Rng, on_bits: float = np.inf) -> Case:
    tone = Tone(rng.uniform(-10, 30), rng.uniform(-0.6, 0.6), 0, on_bits, 2 * min(on_bits, 1e9))
    return Case(plain(rng, 5, 10), tone=tone)


def in_bursts(link: Link, rng: Rng) -> Case:
    """A slip between two bursts counts too, as it would in a fade."""
    link = sending(link, clock_error=rng.uniform(-1e-3, 1e-3))
    return Case(replace(link, burst_bits=round(log_uniform(rng, 300, 10_000))))


def wide(rng: Rng) -> Link:
    return sending(plain(rng, 9, 13), mod_index=rng.uniform(1.5, 3))


def with_echo(rng: Rng, hz_at_2_mbps: float = 0) -> Case:
    return Case(with_ray(plain(rng, 7, 11), rng, hz=hz_at_2_mbps), EQUALIZER)


KINDS: dict[str, Callable[[Rng], Case]] = {
    "Random data, 0 to 3 dB": lambda rng: Case(plain(rng, 0, 3)),
    "Random data, 4 to 8 dB": lambda rng: Case(plain(rng, 4, 8)),
    "The same, with the trellis": lambda rng: Case(plain(rng, 4, 8), ("detector.kind=trellis",)),
    "Doppler and a drifting clock": lambda rng: Case(
        sending(plain(rng, 4, 8), doppler_per_bit=4e-6, clock_drift=2e-4)
    ),
    "Fill, 4 to 10 dB": lambda rng: Case(with_fill(plain(rng, 4, 10), rng)),
    "Bursts, 0 to 3 dB": lambda rng: in_bursts(plain(rng, 0, 3), rng),
    "Bursts, 3 to 7 dB": lambda rng: in_bursts(plain(rng, 3, 7), rng),
    "Bursts, 8 to 14 dB": lambda rng: in_bursts(plain(rng, 8, 14), rng),
    "Bursts of fill": lambda rng: in_bursts(with_fill(plain(rng, 5, 12), rng), rng),
    "Fades of 6 to 25 dB": lambda rng: Case(echoes.spinning(plain(rng, 12, 20), rng)),
    "A steady tone": with_tone,
    "A keyed tone": lambda rng: with_tone(rng, log_uniform(rng, 1000, 10_000)),
    "An echo, with the equalizer": with_echo,
    "The same, turning once in 33,000 bits": lambda rng: with_echo(rng, 60),
    "The same, turning once in 6,700 bits": lambda rng: with_echo(rng, 300),
    "No echo, with the equalizer": lambda rng: Case(plain(rng, 4, 8), EQUALIZER),
    "A wide search": lambda rng: Case(
        sending(plain(rng, 4, 8), carrier=rng.uniform(-2, 2), doppler_per_bit=1e-5),
        (search_range(2.5),),
    ),
    "Wide FSK, found": lambda rng: Case(wide(rng)),
    "Wide FSK, in bursts": lambda rng: in_bursts(wide(rng), rng),
}


def stage(case: Case, seed: int) -> tuple[Scene, Bits, NDArray[np.bool_]]:
    scene, sent, is_sent = echoes.stage(sending(case.link, bits=LINK_BITS), seed)
    if case.tone:
        time = np.arange(len(scene.samples)) / scene.samples_per_bit
        power = 10 ** ((case.link.transmitter.ebn0_db + case.tone.db) / 10) / scene.samples_per_bit
        scene.samples += (np.sqrt(power) * case.tone.samples(time, scene.rng)).astype(np.complex64)
    return scene, sent, is_sent


def align(sent: Bits, is_sent: NDArray[np.bool_], soft: NDArray[np.int8]) -> NDArray[np.int64]:
    """Each bit's shift, by the Viterbi algorithm, as in echoes.compare."""
    places = np.arange(len(sent)) + SHIFTS[:, None]
    wrong = ((soft.take(places, mode="clip") > 0) != sent) & is_sent
    costs, origins, own = np.zeros(len(SHIFTS)), [], np.arange(len(SHIFTS))
    for errors in wrong.reshape(len(SHIFTS), -1, STRETCH_BITS).sum(axis=2).T:
        slipped = costs.min() + echoes.SLIP_ERRORS
        origins.append(np.where(costs <= slipped, own, costs.argmin()))
        costs = np.minimum(costs, slipped) + errors
    path = [int(costs.argmin())]
    for origin in origins[:0:-1]:
        path.append(origin[path[-1]])
    return np.repeat(SHIFTS[path[::-1]], STRETCH_BITS)


def score(
    scene: Scene, sent: Bits, is_sent: NDArray[np.bool_], *settings: str
) -> NDArray[np.float64]:
    """Errors, slips, locked bits, and the information that the soft bits lack, in bits."""
    reception = scene.receive(*settings)
    shifts = align(sent, is_sent, reception.soft)
    soft = reception.soft.take(np.arange(len(sent)) + shifts, mode="clip")
    llrs = (soft * (2.0 * sent - 1))[is_sent] / LLR_SCALE
    slips, lacking = np.count_nonzero(np.diff(shifts)), np.logaddexp(0, -llrs).sum() / np.log(2)
    return np.array([(llrs < 0).sum(), slips, reception.report["locked_bits"], lacking])


def row(kind: str, links: int, bounds_bits: list[float]) -> list[str]:
    totals = np.zeros((1 + len(bounds_bits), 4))
    bounds = ["auto", *bounds_bits]
    for seed in range(links):
        case = KINDS[kind](np.random.default_rng([seed, list(KINDS).index(kind)]))
        staged = stage(case, seed)
        totals += [score(*staged, *case.settings, f"signal.look_ahead_ms={ms}") for ms in bounds]
    return [kind, *(" / ".join(f"{total:,.0f}" for total in column) for column in totals.T)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=float, action="append", help="the bound; 700 unless given")
    parser.add_argument("--links", type=int, default=20, help="of each kind")
    parser.add_argument("--kind", default="", help="only those whose names hold this")
    options = parser.parse_args()
    kinds = [kind for kind in KINDS if options.kind in kind]
    rows = (row(kind, options.links, options.bits or [700]) for kind in kinds)
    print_table(["Link", "Errors", "Slips", "Bits in lock", "Information lost, bits"], rows)


if __name__ == "__main__":
    main()
