"""The verdicts on a part's band, or on each of its channels."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from simulator.core.arrays import Bool, runs
from simulator.detectors import Energy, Model
from simulator.detectors.atsc import at_rate
from simulator.detectors.memory import AnyDetector
from simulator.recordings import Recording, bands
from simulator.scanning import detection
from simulator.scanning.blocks import Blocks
from simulator.scanning.detection import Verdicts
from simulator.scanning.learning import blocks_for
from simulator.scanning.parts import Part, band_power, reaching
from simulator.scanning.scores import labels_in
from simulator.scanning.search.emissions import Emission

_LEAST_RUN = 8
_STRONG_LINES = 0.3
"""Lines with this share of the noise's power move the energy of a block."""
LEAST_BAND_SAMPLES = 4


@dataclass(frozen=True)
class Settings:
    """What the user asked for. Without a detector, energy and the emissions decide together."""

    detector: AnyDetector | Model | None
    noise: Recording | None
    pfa: float
    seed: int


def band_verdicts(part: Part, recording: Recording, settings: Settings) -> Verdicts:
    (verdicts,) = detected(part, recording, [part.band], settings)
    if settings.detector or part.search.reason:
        return verdicts
    decision = (verdicts.decision & ~part.disturbed) | (part.busy & verdicts.decided)
    is_known = decision | ~part.unknown_in(part.band)
    return replace(verdicts, decision=decision, decided=verdicts.decided & is_known)


def with_unplaced(part: Part, verdicts: Verdicts, pfa: float) -> Part:
    """A long run of busy blocks without an emission is a signal whose frequencies are unknown."""
    least = max(_LEAST_RUN, math.log(0.01 / part.blocks, pfa))
    spans = runs(verdicts.decision & verdicts.decided & ~part.busy)
    spans = spans[spans[:, 1] - spans[:, 0] >= least] * part.samples
    unplaced = [Emission(start, stop, 0, part.cells.columns) for start, stop in spans.tolist()]
    return replace(part, search=replace(part.search, unknown=part.search.unknown + unplaced))


def detected(
    part: Part,
    recording: Recording,
    wanted: Sequence[tuple[float, float]],
    settings: Settings,
    with_lines: bool = False,
) -> Iterator[Verdicts]:
    """The detector's verdicts on bands of one width, or the emissions' where none is quiet."""
    noise = settings.noise
    if noise:
        detection.require_quiet(len(noise) // part.samples, part.samples)
    with ExitStack() as stack:
        samples, own, quiet = _narrowed(stack, part, recording, wanted, settings)
        live = None if own[0] is recording else Blocks(recording, part.samples).live
        for index, band in enumerate(wanted):
            detector = at_rate(settings.detector or Energy(), own[index].sample_rate_hz or 1)
            blocks = blocks_for(own[index], samples, detector)
            if live is None:
                blocks.ringing = part.ringing
            else:
                blocks.live &= live
            busy = part.touched(boxes_in(part, band, with_lines))
            if part.search.reason:
                yield cannot_tell(part)
            elif noise:
                source = Blocks(quiet[index], samples)
                unlabelled = labels_in(noise, band).labelled_share(part.samples) == 0
                named = detection.named_quiet(source, unlabelled, _outside(noise, recording, part))
                yield detection.detect(blocks, named, detector, settings.pfa, settings.seed)
            elif found := detection.own_quiet(blocks, ~(busy | part.ringing), _has_lines(part)):
                yield detection.detect(blocks, found, detector, settings.pfa, settings.seed)
            else:
                yield Verdicts.of_emissions(busy, blocks.live)


def cannot_tell(part: Part) -> Verdicts:
    """No block is decided, and none may be used."""
    none = np.zeros(part.blocks, bool)
    return replace(Verdicts.of_emissions(none, none), decision=~none)


def boxes_in(part: Part, band: tuple[float, float], with_lines: bool) -> np.ndarray:
    """The emissions in a band. A line may count if it has more power than the band's noise."""
    boxes = reaching(part.emissions, band)
    return boxes[~boxes["is_line"] | (with_lines & (band_power(boxes) > band[1] - band[0]))]


def _narrowed(
    stack: ExitStack,
    part: Part,
    recording: Recording,
    wanted: Sequence[tuple[float, float]],
    settings: Settings,
) -> tuple[int, list[Recording], list[Recording]]:
    """The samples that a band has in a block, and each band of the recording and of the noise."""
    sources = [recording, *([settings.noise] if settings.noise else [])]
    if list(wanted) == [bands.recorded_band(recording)]:
        return part.samples, sources[:1], sources[1:]
    edges = bands.to_cycles(recording, np.array(wanted))
    width = float(np.ptp(edges[0]))
    samples = round(part.samples * width)
    if samples < LEAST_BAND_SAMPLES:
        raise ValueError(
            f"samples: a block of {part.samples:,} has only {samples} in so narrow a band. "
            "Use longer blocks, or leave samples out"
        )
    kept = Fraction(samples, part.samples)
    centers = edges.mean(axis=1).tolist()
    width = min(width, float(kept))
    own, *quiet = (stack.enter_context(bands.split(x, centers, width, kept)) for x in sources)
    return samples, own, quiet[0] if quiet else []


def is_same_file(noise: Recording, recording: Recording) -> bool:
    return noise.source is recording.source or bool(noise.files and noise.files == recording.files)


def _outside(noise: Recording, recording: Recording, part: Part) -> Bool:
    """The blocks that are not part of the named quiet stretch."""
    edges = recording.start + part.edges
    overlaps = (edges[:-1] < noise.stop) & (edges[1:] > noise.start)
    return ~(overlaps & is_same_file(noise, recording))


def _has_lines(part: Part) -> bool:
    lines = part.emissions[part.emissions["is_line"]]
    return bool(band_power(lines).sum() > _STRONG_LINES * (part.band[1] - part.band[0]))
