"""Several receivers' recordings of one scene, side by side."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simulator.recordings.recording import Recording, centered
from simulator.recordings.sources import Stacked

_SAME_CENTER = 1e-3
"""Centres within this share of the rate are one, since tuners round what they are asked for."""
_BY_HAND = "If they are one scene, align them by slicing, as in combine([a[120:], b[:-120]])"


def combine(recordings: Sequence[Recording]) -> Recording:
    """One recording whose channels are cooperating users.

    Recordings that all state when they began are cut to the time that they share. If you have
    sliced off the start of any, they are taken as you aligned them.

    Args:
        recordings: The users' recordings, of one rate and centre. Those that do not state when
            they began must also be of one length.

    Example:
        >>> from simulator.recordings import from_array
        >>> combine([from_array(np.ones(1000))] * 3).channels
        3
    """
    if not recordings:
        raise ValueError("recordings: give at least one")
    if len(recordings) == 1:
        return recordings[0]
    names = ", ".join(map(repr, recordings))
    if len({recording.sample_rate_hz for recording in recordings}) > 1:
        raise ValueError(f"{names} differ in sample rate")
    recordings = _aligned(recordings, names)
    if len({len(recording) for recording in recordings}) > 1:
        raise ValueError(f"{names} differ in length: align and slice them, as in recording[:n]")
    recordings = _at_one_center(recordings, names)
    first = recordings[0]
    labels = [x.labels for x in recordings if x.labels is not None]
    bands = [x.label_bands_hz for x in recordings if x.label_bands_hz is not None]
    captures = first.own_captures
    return Recording(
        Stacked(tuple((recording.source, recording.start) for recording in recordings), len(first)),
        0,
        len(first),
        first.sample_rate_hz,
        first.center_hz,
        labels=np.vstack(labels) if labels else None,
        files=tuple(file for recording in recordings for file in recording.files),
        label_bands_hz=np.vstack(bands) if bands else None,
        captures=captures if len(captures) > 1 else (),
        epoch_ns=first.own_epoch_ns,
    )


def _aligned(recordings: Sequence[Recording], names: str) -> Sequence[Recording]:
    """The time that the recordings share, if they say when they began."""
    epochs = [x.epoch_ns for x in recordings if x.epoch_ns is not None]
    if len(set(epochs)) < 2 or any(recording.start for recording in recordings):
        return recordings
    apart = f"{names} began {(max(epochs) - min(epochs)) / 1e9:,g} s apart"
    rate = recordings[0].sample_rate_hz
    in_whole_seconds = not any(epoch % 10**9 for epoch in epochs)
    if not rate or in_whole_seconds or len(epochs) < len(recordings):
        raise ValueError(f"{apart}, and do not say exactly enough at which sample. {_BY_HAND}")
    starts = [round((max(epochs) - epoch) / 1e9 * rate) for epoch in epochs]
    pairs = list(zip(recordings, starts, strict=True))
    if any(len(x.own_captures) > 1 for x in recordings):
        raise ValueError(f"{apart}, and retune or have gaps: combine their parts one by one")
    shared = min(len(recording) - start for recording, start in pairs)
    if shared <= 0:
        raise ValueError(f"{apart}, and have no time in common. {_BY_HAND}")
    return [recording[start : start + shared] for recording, start in pairs]


def _at_one_center(recordings: Sequence[Recording], names: str) -> list[Recording]:
    """The recordings, of which those without a centre take the others'."""
    center = next((x.center_hz for x in recordings if x.center_hz is not None), None)
    recordings = [centered(x, center) if x.center_hz is None else x for x in recordings]
    captures = [recording.own_captures for recording in recordings]
    if len({tuple((x.start, x.lost) for x in own) for own in captures}) > 1:
        raise ValueError(f"{names} retune or pause at different samples: combine their parts")
    centers = np.array([[x.center_hz or 0 for x in own] for own in captures])
    spread = np.ptp(centers, axis=0)
    if spread.max() > _SAME_CENTER * (recordings[0].sample_rate_hz or 0):
        listed = ", ".join(f"{hz:,.0f}" for hz in centers[:, spread.argmax()])
        raise ValueError(
            f"{names} differ in centre frequency ({listed} Hz), so they are not one scene: "
            "read each on its own, or give center_hz= if they are"
        )
    return recordings
