"""A recording in blocks: their levels, which are quiet, and observations free of the gain."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulator import manifold
from simulator.core.arrays import Bool, Complex, Real, mean_power
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.core.validation import naming
from simulator.detectors.observation import Observation
from simulator.learning.arrivals import Batches
from simulator.recordings import Recording

LEAST_QUIET = 16
MAX_BLOCKS = 20_000_000
_RING_FILTER = 25
_SMOOTHING = 9
_DEVIATIONS = 5
_MOST_LEVELS = 200_000
_LEAST_FOR_RANK = 4096


class Levels(NamedTuple):
    """The power of each channel while it is quiet."""

    noise: Real
    near_dc: Real


def count_blocks(recording: Recording, samples: int) -> int:
    count = len(recording) // samples
    if not 0 < count <= MAX_BLOCKS:
        raise ValueError(
            f"samples: {recording.name} has {count:,} blocks of {samples:,} samples; "
            f"a scan takes 1 to {MAX_BLOCKS:,}"
        )
    return count


class Blocks:
    def __init__(self, recording: Recording, samples: int) -> None:
        self.recording = recording
        self.samples = samples
        self.count = count_blocks(recording, samples)
        self.real = not np.iscomplexobj(recording[:1].iq)
        self.powers = np.empty((self.count, recording.channels), np.float32)
        for rows, iq in self._pieces("Measuring"):
            self.powers[rows] = mean_power(iq)
        if not np.isfinite(self.powers).all():
            raise ValueError(
                f"{recording.name}: its values are too large to be samples; check the format"
            )
        self.live: Bool = self.powers.min(axis=1) > 0
        """False where a receiver dropped out and wrote zeros."""
        self.ringing: Bool = np.zeros(self.count, bool)

    def _pieces(self, title: str) -> Iterator[tuple[slice, Complex]]:
        step = self.recording.blocks_at_once(self.samples)
        starts = range(0, self.count, step)
        pieces = progress(self.recording.blocks(self.samples), len(starts), title)
        return ((slice(start, start + step), iq) for iq, start in zip(pieces, starts, strict=True))

    def levels(self, quiet: Bool) -> Levels:
        """What each channel has in the quiet blocks. A few of them tell the power near DC."""
        starts = np.flatnonzero(quiet)[:: 1 + quiet.sum() // 64] * self.samples
        slow = (_near_dc(self.recording[start : start + self.samples].iq) for start in starts)
        near_dc = np.mean([mean_power(block) for block in slow], axis=0) + 1e-60
        return Levels(self.powers[quiet].mean(axis=0, dtype=float), near_dc)

    def require_distinct_channels(self, quiet: Bool) -> None:
        """Refuse one receiver given twice, which to a covariance looks like a strong signal."""
        start = int(quiet.argmax()) * self.samples
        iq = self.recording[start : start + _LEAST_FOR_RANK].iq
        with naming(self.recording.name):
            manifold.whitener(Observation.of(iq[None]).covariances(1)[0, 0])

    def batches(self, levels: Levels, chosen: Bool) -> Batches:
        """The chosen blocks as trials to learn from."""
        for index, observation in enumerate(self.observations(levels, chosen)):
            yield observation, Streams(0).child("blocks", index)

    def observations(
        self, levels: Levels, chosen: Bool, calm_ringing: bool = False
    ) -> Iterator[Observation]:
        """The chosen blocks in order, scaled so that the noise has power 1.

        A receiver can ring near DC after a strong burst. There, and only there, `calm_ringing`
        cuts the power near DC back to the quiet blocks'.
        """
        gain = (levels.noise**-0.5).astype(np.float32)[:, None]
        last = self.count - 1 - chosen[::-1].argmax()
        tails = self.ringing & calm_ringing
        for rows, iq in self._pieces("Scanning"):
            rings = tails[rows]
            if rings.any():
                slow = _near_dc(iq[rings])
                kept = np.sqrt(levels.near_dc / np.maximum(mean_power(slow), levels.near_dc))
                iq[rings] -= slow * (1 - kept[..., None])
            if chosen[rows].any():
                yield Observation.of((iq if chosen[rows].all() else iq[chosen[rows]]) * gain)
            if rows.stop > last:
                return

    def quiet(self, idle: Bool) -> Bool:
        """Those of the `idle` blocks at the lowest steady level, away from anything above it.

        Single blocks show short bursts, and running means show long weak signals.
        """
        from scipy.ndimage import binary_dilation, uniform_filter1d

        if idle.sum() < LEAST_QUIET:
            return np.zeros(self.count, bool)
        powers = self.powers[idle]
        level = np.log((powers / np.quantile(powers, 0.1, axis=0).astype(np.float32)).mean(axis=1))
        ideal_spread = np.sqrt((2 if self.real else 1) / (self.samples * self.recording.channels))
        floor, ceiling = lowest_mode(level, ideal_spread)
        loud = level > ceiling
        smooth = uniform_filter1d(np.where(loud, np.float32(floor), level), _SMOOTHING)
        raised = smooth > lowest_mode(smooth[~loud], ideal_spread / np.sqrt(_SMOOTHING))[1]
        quiet = np.zeros(self.count, bool)
        # A block beside a burst holds part of it. A lone loud block may be all of it.
        lone = loud & ~np.roll(loud, 1) & ~np.roll(loud, -1)
        quiet[idle] = ~(binary_dilation(loud & ~lone | raised) | lone)
        if quiet.sum() < LEAST_QUIET:  # the gaps are short, so take them whole
            quiet[idle] = ~loud
        return quiet


def lowest_mode(levels: Real, least_spread: float) -> tuple[float, float]:
    """The middle and the upper end of the lowest cluster, grown from the bottom.

    Its spread is read from its lower side, which a signal cannot reach.
    """
    ordered = np.sort(levels[:: 1 + len(levels) // _MOST_LEVELS])
    count = min(len(ordered), max(LEAST_QUIET, len(ordered) // 20))
    for _ in range(100):
        low = ordered[int(0.16 * count)]
        middle = ordered[count // 2]
        ceiling = middle + _DEVIATIONS * max(middle - low, least_spread)
        before = count
        count = int(np.searchsorted(ordered, ceiling))
        if count == before:
            break
    return float(middle), float(ceiling)


def _near_dc(iq: Complex) -> Complex:
    """What lies within about 1 % of the sample rate from DC."""
    from scipy.ndimage import uniform_filter1d

    return uniform_filter1d(uniform_filter1d(iq, _RING_FILTER), _RING_FILTER)
