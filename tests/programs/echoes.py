"""Random links of the kinds that can mislead a blind equalizer, and a count of errors and slips.

Times are in bits and frequencies in bit rates.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scene import Scene, low_pass
from transmitter import Bits, Fill, Transmitter, make_bits, transmit

SAMPLES_PER_BIT = 8
SHIFTS = range(-12, 17)
STRETCH_BITS = 250
SLIP_ERRORS = 40  # another alignment has to save this many errors

Rng = np.random.Generator


@dataclass(frozen=True)
class Ray:
    gain: float
    delay_bits: float
    phase_cycles: float
    doppler: float = 0


@dataclass(frozen=True)
class Link:
    transmitter: Transmitter
    ray: Ray | None = None
    is_biphase: bool = False  # the transmitter's bits are then half bits
    burst_bits: int = 0  # on for so long, and then off for half of that
    spin_depth_db: float = 0
    spin_period_bits: float = 1000
    neighbour: Transmitter | None = None
    radio_cutoff: float = 0  # of a filter in the radio, which shapes the noise too

    def settings(self) -> list[str]:
        index = self.transmitter.mod_index
        return [f"signal.mod_index={index}"] if index > 1 else []


@dataclass(frozen=True)
class Outcome:
    errors: int
    slips: int

    def has_more_errors_than(self, other: "Outcome") -> bool:
        """By over a tenth, and by more than chance."""
        return bool(self.errors > 1.1 * other.errors + 3 * np.sqrt(other.errors) + 3)


def stage(link: Link, seed: int) -> tuple[Scene, Bits, NDArray[np.bool_]]:
    """The capture, the bits on the line, and which of them were on the air."""
    scene = Scene(seed, SAMPLES_PER_BIT)
    bits = make_bits(link.transmitter, scene.rng)
    if link.is_biphase:
        bits = np.column_stack([bits, 1 - bits]).ravel()[: len(bits)]
    signal = transmit(link.transmitter, SAMPLES_PER_BIT, scene.rng, bits)[1]
    time = np.arange(len(signal)) / SAMPLES_PER_BIT
    if ray := link.ray:
        late = np.interp(time - ray.delay_bits, time, signal, left=0)
        turn = np.exp(2j * np.pi * (ray.phase_cycles + ray.doppler * time))
        signal = (signal + ray.gain * turn * late).astype(np.complex64)
    if link.spin_depth_db:
        share = np.sin(np.pi * time / link.spin_period_bits) ** 4
        signal *= 10 ** (-link.spin_depth_db * share / 20)
    is_sent = np.ones(len(bits), bool)
    if link.burst_bits:
        signal *= time % (1.5 * link.burst_bits) < link.burst_bits
        place = np.arange(len(bits)) % (1.5 * link.burst_bits)
        is_sent = (place > 8) & (place < link.burst_bits - 8)
    scene.append(signal + scene.noise(len(signal)))
    if link.neighbour:
        scene.interfere(link.neighbour)
    if link.radio_cutoff:
        scene.samples = low_pass(scene.samples, link.radio_cutoff)
    return scene, bits, is_sent


def compare(sent: Bits, is_sent: NDArray[np.bool_], received: Bits) -> Outcome:
    """The Viterbi algorithm finds each stretch's alignment, so that slips are told from errors."""
    first, length = 64, (len(sent) - 128) // STRETCH_BITS * STRETCH_BITS
    received = np.pad(received, (0, len(sent)))
    wrong = np.array([sent[first:][:length] != received[first + by :][:length] for by in SHIFTS])
    wrong &= is_sent[first:][:length]
    costs, slips = np.zeros(len(SHIFTS), int), np.zeros(len(SHIFTS), int)
    for errors in wrong.reshape(len(SHIFTS), -1, STRETCH_BITS).sum(axis=2).T:
        best = costs.argmin()
        stays = costs <= costs[best] + SLIP_ERRORS
        slips = np.where(stays, slips, slips[best] + 1)
        costs = np.where(stays, costs, costs[best] + SLIP_ERRORS) + errors
    best = costs.argmin()
    return Outcome(int(costs[best] - SLIP_ERRORS * slips[best]), int(slips[best]))


def log_uniform(rng: Rng, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def plain(rng: Rng, least_db: float = 6, most_db: float = 20) -> Link:
    ebn0_db, carrier = rng.uniform(least_db, most_db), rng.uniform(-0.2, 0.2)
    return Link(Transmitter(bits=60_000, ebn0_db=ebn0_db, carrier=carrier))


def sending(link: Link, **changes: object) -> Link:
    return replace(link, transmitter=replace(link.transmitter, **changes))  # type: ignore[arg-type]


def with_fill(link: Link, rng: Rng) -> Link:
    """Any word of 8 to 32 bits, or a short pattern, in frames that are 2 to 50 % live."""
    word = "".join(map(str, rng.integers(0, 2, rng.choice([8, 10, 12, 16, 16, 32]))))
    if rng.random() < 0.4:
        word = rng.choice(["0", "10", "1100", "110", "11110000", "0000100000000000"])
    frame_bits = 32 * round(log_uniform(rng, 8, 256))
    live_bits = max(64, round(frame_bits * log_uniform(rng, 0.02, 0.5)))
    return sending(link, data=Fill(word, live_bits, frame_bits))


def with_ray(link: Link, rng: Rng, least: float = 0.5, most: float = 0.9, hz: float = 0) -> Link:
    """The Doppler shift is as at 2 Mb/s. A strong ray is the stronger one in a third of links."""
    gain = rng.uniform(least, most) ** (-1 if least >= 0.5 and rng.random() < 1 / 3 else 1)
    doppler = rng.choice([-1, 1]) * hz / 2e6
    return replace(link, ray=Ray(gain, rng.uniform(0.25, 4), rng.random(), doppler))


def any_data(rng: Rng, least_db: float = 6, most_db: float = 20) -> Link:
    link = plain(rng, least_db, most_db)
    return with_fill(link, rng) if rng.random() < 0.5 else link


def with_neighbour(link: Link, rng: Rng) -> Link:
    own, away = link.transmitter, rng.uniform(1.2, 2.2)
    carrier = own.carrier + rng.choice([-1, 1]) * away
    ebn0_db = own.ebn0_db + 20 * (away - 1.2)
    return replace(link, neighbour=Transmitter(bits=own.bits, ebn0_db=ebn0_db, carrier=carrier))


def spinning(link: Link, rng: Rng) -> Link:
    period_bits = log_uniform(rng, 30, 30_000)
    return replace(link, spin_depth_db=rng.uniform(6, 25), spin_period_bits=period_bits)


def in_bursts(link: Link, rng: Rng) -> Link:
    return replace(link, burst_bits=round(log_uniform(rng, 300, 10_000)))


def wide(link: Link, rng: Rng) -> Link:
    return sending(link, mod_index=rng.choice([1.0, 2.0, round(rng.uniform(1, 2.5), 2)]))


def with_echo_at(hz: float, least: float = 0.5, most: float = 0.9) -> Callable[[Rng], Link]:
    return lambda rng: with_ray(plain(rng, 8, 20), rng, least, most, hz)


KINDS: dict[str, Callable[[Rng], Link]] = {
    "Fill": lambda rng: with_fill(plain(rng), rng),
    "Biphase": lambda rng: replace(any_data(rng), is_biphase=True),
    "An index of 1 to 2.5": lambda rng: wide(any_data(rng), rng),
    "Bursts": lambda rng: in_bursts(any_data(rng), rng),
    "A weak signal, 0 to 6 dB": lambda rng: any_data(rng, 0, 6),
    "A neighbour": lambda rng: with_neighbour(any_data(rng), rng),
    "A level that spins": lambda rng: spinning(any_data(rng, 12, 25), rng),
    "A narrow filter in the radio": lambda rng: replace(
        any_data(rng), radio_cutoff=rng.uniform(0.55, 0.9)
    ),
    "Mild echo": lambda rng: with_ray(plain(rng, 5, 11), rng, 0.05, 0.4),
    "Mild echo, fill": lambda rng: with_ray(with_fill(plain(rng, 6, 14), rng), rng, 0.05, 0.4),
    "Echo": with_echo_at(0),
    "Echo, 2 to 8 dB": lambda rng: with_ray(plain(rng, 2, 8), rng),
    "Echo, fill": lambda rng: with_ray(with_fill(plain(rng, 8, 20), rng), rng),
    "Echo, biphase": lambda rng: with_ray(replace(plain(rng, 8, 20), is_biphase=True), rng),
    "Echo, an index of 1 to 2.5": lambda rng: with_ray(wide(plain(rng, 8, 20), rng), rng),
    "Echo, bursts": lambda rng: with_ray(in_bursts(plain(rng, 8, 20), rng), rng),
    "Echo, a level that spins": lambda rng: with_ray(spinning(plain(rng, 12, 25), rng), rng),
    "Equal rays, at 0 or 20 Hz": lambda rng: with_echo_at(rng.choice([0, 20]), 0.95, 1)(rng),
    "Echo at 60 Hz": with_echo_at(60),
    "Echo at 120 Hz": with_echo_at(120),
    "Echo at 300 Hz": with_echo_at(300),
    "Echo at 200 to 2,000 Hz": lambda rng: with_echo_at(log_uniform(rng, 200, 2000))(rng),
}


def receive(link: Link, seed: int, *settings: str) -> list[Outcome]:
    """Without the equalizer, and with it."""
    scene, sent, is_sent = stage(link, seed)
    keys = [*link.settings(), *settings, "output.format=unpacked"]
    outputs = (scene.demodulate(*keys, f"equalizer.enabled={on}")[0] for on in ("false", "true"))
    return [compare(sent, is_sent, np.frombuffer(output, np.uint8)) for output in outputs]
