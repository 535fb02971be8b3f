"""The host's side of a model that never resets. It needs only Python, and the host.py and host.json beside it.

listener = listen.Listener()
for row in sensor:                       # for sound: for row in listener.hear(samples)
    raster = listener.encode(row)        # spike counts by [step][channel]
    ...                                  # run those steps on the chip, with no reset
    name = listener.answer(potentials)   # the outputs' potentials after the last of them
"""

import math
from collections.abc import Iterable, Sequence

import host

MODEL = host.MODEL
READOUT, BANK = MODEL["readout"], MODEL["features"]["filter_bank"]
STEPS_PER_OCTAVE, FRAMES_PER_SECOND, ROUGHNESS_UNIT = 16, 50, 32


def _resonate(weights: Sequence[int], change: int, last: int, before: int) -> int:
    return (weights[0] * change + weights[1] * last + weights[2] * before >> 32) * 4


def _loudness(energy: int) -> int:
    octaves = (energy + 1).bit_length() - 1
    return STEPS_PER_OCTAVE * (octaves - 1) + ((energy + 1) * STEPS_PER_OCTAVE >> octaves)


def _leaked(total: int) -> int:
    return total - math.ceil(total / 2 ** READOUT["limits"]["shift"])


class Listener:
    def __init__(self) -> None:
        count = len(MODEL["features"]["columns"])
        self.frames = self.roughness = self.level = self.samples = 0
        self.references: dict[int, int] = {}
        self.movement, self.energies = [0] * count, [0] * count
        self.last_codes = self.earlier_codes = [0] * count
        self.last_samples, self.sections = (0, 0), [(0, 0, 0, 0)] * count

    def _bands(self) -> list[int]:
        loudness = [_loudness(energy) + offset for energy, offset in zip(self.energies, BANK["offsets"], strict=True)]
        self.level = max(*loudness, self.level - BANK["release"], BANK["lowest_level"])
        self.energies, self.samples = [0] * len(loudness), 0
        per_step = (host.HIGH - host.LOW) // BANK["depth"]
        return [host.LOW + per_step * max(band - self.level + BANK["depth"], 0) for band in loudness]

    def hear(self, samples: Iterable[int]) -> list[list[int]]:
        """From 16-bit samples at the model's rate: a row for each frame that they complete."""
        rows = []
        for sample in map(int, samples):
            change, self.last_samples = (sample - self.last_samples[1]) * 4096, (sample, self.last_samples[0])
            for band, weights in enumerate(BANK["coefficients"]):
                middle, middle_before, out, out_before = self.sections[band]
                next_middle = _resonate(weights, change, middle, middle_before)
                next_out = _resonate(weights, next_middle - middle_before, out, out_before)
                self.sections[band] = next_middle, middle, next_out, out
                self.energies[band] += abs(next_out) >> 8
            self.samples += 1
            if self.samples == BANK["rate_hz"] // FRAMES_PER_SECOND:
                rows.append(self._bands())
        return rows

    def _follow_movement(self, codes: list[int]) -> None:
        if not self.frames:
            self.last_codes = self.earlier_codes = codes
        self.roughness = _leaked(self.roughness)
        for at, (code, last, earlier) in enumerate(zip(codes, self.last_codes, self.earlier_codes, strict=True)):
            self.movement[at] = _leaked(self.movement[at]) + abs(code - last)
            self.roughness += abs(code - 2 * last + earlier)
        self.last_codes, self.earlier_codes = codes, self.last_codes

    def encode(self, row: host.Row) -> list[list[int]]:
        codes = host.features(row)
        if READOUT.get("limits"):
            self._follow_movement(codes)
        self.frames += 1
        return host.frame_spikes(codes, self.references)

    def _moves_like(self, winner: int) -> bool:
        limits = READOUT["limits"]
        ranges = zip(limits["lowest"][winner], self.movement, limits["highest"][winner], strict=True)
        is_smooth = ROUGHNESS_UNIT * self.roughness <= limits["roughest"][winner] * sum(self.movement)
        return is_smooth and all(lowest <= movement <= highest for lowest, movement, highest in ranges)

    def answer(self, potentials: Sequence[float]) -> str | None:
        """The class of the latest window, or None."""
        second, best = sorted(potentials)[-2:]
        winner = list(potentials).index(best)
        if best <= max(second, 0) or best < READOUT["least_score"] or self.frames < READOUT["first_answer_frames"]:
            return None
        return None if READOUT.get("limits") and not self._moves_like(winner) else READOUT["classes"][winner]
