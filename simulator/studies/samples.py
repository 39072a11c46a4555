"""A scenario's samples, for use elsewhere: as an array, or as a recording."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from simulator import recordings
from simulator.checks import checking_keys
from simulator.core.arrays import Complex
from simulator.core.files import FilePath
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.core.validation import Count, checked
from simulator.detectors.reception import Reception
from simulator.events.air import timetable
from simulator.events.clock import TICKS_PER_S, frames_in, ticks
from simulator.events.setup import Setup
from simulator.recordings.sigmf_files import write_pieces
from simulator.sampling.sampler import Sampler
from simulator.sampling.transmissions import Activity
from simulator.scenario import Scenario
from simulator.scenario.assembly import Assembly
from simulator.scenario.definition import current
from simulator.studies.runs import run_streams

MAX_SAMPLE_BYTES = 2**33
MAX_RECORDED_SAMPLES = 2**31


def sample(scenario: Scenario, trials: int = 1, busy: ArrayLike = True, seed: int = 0) -> Complex:
    """The users' samples as the center receives them, shape (trials, users, samples).

    Liars have rescaled theirs, as they do for any detector but a vote. No report is lost.

    Args:
        scenario: The world to draw from.
        trials: How many independent windows.
        busy: Whether the primary is on. For a labelled data set, pass one label for each trial.
        seed: Fixes every number.

    Example:
        >>> sample(Scenario(users=3, samples=100), trials=4, busy=[0, 1, 0, 1]).shape
        (4, 3, 100)
    """
    setup = checked_setup(scenario, seed)
    trials = checked("trials", trials, Count)
    labels = np.asarray(busy)
    if labels.shape not in ((), (trials,)) or not np.isin(labels, (0, 1)).all():
        raise ValueError(
            f"busy: must be True, False, or one of them for each of the {trials} trials"
        )
    kind = np.dtype(np.float32 if scenario.real_samples else np.complex64)
    require_room(scenario, trials, advice="draw it in parts, with different seeds")
    world = setup.world if labels.ndim else setup.world.when(bool(labels))
    sampler = Sampler(world, "samples", Streams(seed).child("sample"))
    falsifiers = setup.reporting.fresh().falsifiers
    labels = np.broadcast_to(labels.astype(bool), trials)
    iq = np.empty((trials, scenario.users, scenario.samples), kind)
    for chunk, start in enumerate(range(0, trials, sampler.chunk)):
        rows = slice(start, start + sampler.chunk)
        observation = sampler.observe(chunk, Activity(labels[rows]))
        reception = Reception(
            observation, falsifiers=falsifiers, streams=sampler.streams.child(chunk)
        )
        iq[rows] = reception.as_claimed().iq
    return iq


def record(scenario: Scenario, path: FilePath, duration_s: float, seed: int = 0) -> Path:
    """Write what the users' antennas would get if they never stopped sensing, as a SigMF pair.

    The primary, of the first licensed channel, switches just as in `simulate` with this seed, and
    its busy periods become annotations. Waveform and gains are drawn anew every `samples`.

    Args:
        scenario: The world to draw from.
        path: The pair's name, without an extension.
        duration_s: Seconds, of which the whole windows are written.
        seed: Fixes every number.

    Returns:
        The path of the metadata.
    """
    world = checked_setup(scenario, seed).world
    rate_hz = scenario.sample_rate_hz
    windows = frames_in(duration_s, scenario.sensing_s)
    total = windows * scenario.samples
    if total * scenario.users > MAX_RECORDED_SAMPLES:
        raise ValueError(
            f"duration_s: a file is limited to {MAX_RECORDED_SAMPLES:,} samples of all users"
        )
    primary = timetable(scenario.traffics[0], 0, run_streams(Streams(seed)), ticks(total / rate_hz))
    sampler = Sampler(world, "samples", Streams(seed).child("record"))
    starts = np.rint(np.arange(windows) * scenario.sensing_s * TICKS_PER_S).astype(np.int64)

    def pieces() -> Iterator[Complex]:
        firsts = range(0, windows, sampler.chunk)
        for chunk, first in enumerate(progress(firsts, len(firsts), "Recording")):
            block = starts[first : first + sampler.chunk]
            activity = primary.activity(block, scenario.sensing_s, scenario.samples)
            yield np.hstack(list(sampler.observe(chunk, activity).iq))

    labels = np.ceil(primary.periods(busy=True) * (rate_hz / TICKS_PER_S) - 1e-6)
    labels = np.minimum(labels, total).astype(int)
    like = recordings.from_array(np.ones((scenario.users,) * 2), rate_hz)
    return write_pieces(path, pieces(), replace(like, labels=labels[labels[:, 1] > labels[:, 0]]))


def require_room(scenario: Scenario, trials: int, advice: str) -> None:
    """Refuse an array of so many trials, if it would be too large."""
    sample_bytes = 4 if scenario.real_samples else 8
    if trials * scenario.users * scenario.samples * sample_bytes > MAX_SAMPLE_BYTES:
        raise ValueError(f"trials: the array would exceed 8 GiB; {advice}")


def checked_setup(scenario: Scenario, seed: int) -> Setup:
    scenario = current(scenario)
    scenario.require_plain("For the samples of one group and one primary, pass scenario.stand_in")
    setup = Assembly(scenario, seed).setup
    checking_keys()(setup)
    return setup
