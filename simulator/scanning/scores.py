"""A scan against a recording's annotations."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from simulator.core.arrays import Bool, ratio
from simulator.core.intervals import bounded_mean
from simulator.recordings import Recording
from simulator.scanning.detection import Verdicts
from simulator.scanning.parts import BOXES, Part, shared_hz


def labels_in(recording: Recording, band: tuple[float, float]) -> Recording:
    """With only the labels that may lie in the band."""
    edges = recording.label_bands_hz
    if recording.labels is None or edges is None or not recording.sample_rate_hz:
        return recording
    kept = ~((edges[:, 0] >= band[1]) | (edges[:, 1] <= band[0]))
    return replace(recording, labels=recording.labels[kept], label_bands_hz=edges[kept])


def labelled(recording: Recording, part: Part) -> Recording:
    """The part's stretch of the recording, with the labels in its band."""
    return labels_in(recording[part.offset : part.offset + part.edges[-1]], part.band)


def against_labels(
    recording: Recording, parts: list[Part], verdicts: list[Verdicts], confirmed: bool, joint: bool
) -> dict[str, Any]:
    """Pd and Pfa over blocks, and how many labels were found.

    A label with frequencies is found only by an emission in them. Where the emissions help to
    decide (`joint`), its blocks count as detected only then.
    """
    counts = np.zeros(6, int)
    for part, found in zip(parts, verdicts, strict=True):
        stretch = labelled(recording, part)
        share = stretch.labelled_share(part.samples)
        boxes = _boxes(stretch)
        is_found = _found(part, found.decision & found.decided, boxes)
        detected = found.decision
        if joint:
            misplaced = boxes[~is_found & ~np.isnan(boxes["low_hz"])]
            detected = detected & (part.touched(boxes[is_found]) | ~part.touched(misplaced))
        # The floor is chosen by level, so leaving its blocks out of Pd would hide the misses.
        busy = (share == 1) & (found.held_out | (not confirmed)) & found.decided
        idle = (share == 0) & found.held_out & found.decided
        masks = (busy, busy & detected, idle, idle & found.decision, boxes["stop"] > 0, is_found)
        counts += [np.count_nonzero(mask) for mask in masks]
    busy_blocks, hits, idle_blocks, alarms, bursts, bursts_found = counts.tolist()
    return (
        bounded_mean(ratio(hits, busy_blocks), busy_blocks).named("pd")
        | bounded_mean(ratio(alarms, idle_blocks), idle_blocks).named("pfa")
        | {"bursts": bursts, "bursts_found": bursts_found}
    )


def _boxes(recording: Recording) -> np.ndarray:
    assert recording.labels is not None and recording.label_bands_hz is not None
    boxes = np.zeros(len(recording.labels), BOXES)
    boxes["start"], boxes["stop"] = recording.labels.T
    boxes["low_hz"], boxes["high_hz"] = recording.label_bands_hz.T
    if not recording.sample_rate_hz:
        boxes["low_hz"] = np.nan
    return boxes


def _found(part: Part, decision: Bool, labels: np.ndarray) -> Bool:
    before = np.append(0, np.cumsum(decision))
    first, after = part.rows(labels).T
    is_found = before[after] > before[first]
    emissions = part.emissions
    reached = np.maximum.accumulate(emissions["stop"])
    for index in np.flatnonzero(~np.isnan(labels["low_hz"] + labels["high_hz"])):
        start, stop, low_hz, high_hz, *_ = labels[index]
        near = emissions[
            np.searchsorted(reached, start) : np.searchsorted(emissions["start"], stop)
        ]
        # A label on a steady line is long. A burst that merely lies over a spur is not found by it.
        is_alike = ~near["is_line"] | (2 * (stop - start) > near["stop"] - near["start"])
        overlaps = (near["stop"] > start) & (shared_hz(near, (low_hz, high_hz)) > 0)
        is_found[index] = (overlaps & is_alike).any()
    return is_found
