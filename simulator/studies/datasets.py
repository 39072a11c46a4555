"""Labelled examples of a scenario, to train on elsewhere."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.core.arrays import Array, Bool, to_db
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.core.validation import Count, checked
from simulator.detectors.reception import Reception, Reporting
from simulator.sampling.sampler import Sampler
from simulator.sampling.transmissions import Activity
from simulator.scenario import Scenario
from simulator.signals import drawing
from simulator.studies import provenance
from simulator.studies.samples import checked_setup, require_room

_DIMENSIONS = ("trial", "user", "sample")
_SHUFFLED_TOGETHER = 1024


@dataclass(frozen=True)
class Examples:
    """Trials that can be drawn a chunk at a time, in any order."""

    sampler: Sampler
    reporting: Reporting
    trials: int

    @property
    def chunks(self) -> int:
        return -(-self.trials // self.sampler.chunk)

    def draw(self, chunk: int) -> dict[str, Array]:
        """The variables of a data set, for one chunk."""
        sampler = self.sampler.fresh()
        world = sampler.world
        busy = self._busy(chunk * sampler.chunk, min((chunk + 1) * sampler.chunk, self.trials))
        observation, transmissions = sampler.observe_with_truth(chunk, Activity(busy))
        falsifiers = self.reporting.fresh().falsifiers
        reception = Reception(
            observation, falsifiers=falsifiers, streams=sampler.streams.child(chunk)
        )
        iq = reception.as_claimed().iq
        snr_db = np.full(iq.shape[:2], np.nan)
        gains = np.zeros(iq.shape[:2], iq.dtype)
        signal = np.full(len(iq), "none", object)
        for sent in transmissions:
            snr_db[sent.trials] = 2 * to_db(sent.amplitudes)
            gains[sent.trials] = sent.fading(world, sampler.signal)
            rng = sent.streams.rng("signal")
            signal[sent.trials] = drawing.names(sampler.signal, rng, len(sent.trials))
        return {"iq": iq, "busy": busy, "snr_db": snr_db.round(9), "gains": gains, "signal": signal}

    def _busy(self, start: int, stop: int) -> Bool:
        """Half of each stretch of trials is busy, in a random order."""
        firsts = range(start - start % _SHUFFLED_TOGETHER, stop, _SHUFFLED_TOGETHER)
        orders = [
            self.sampler.root.rng("busy", first).permutation(
                min(_SHUFFLED_TOGETHER, self.trials - first)
            )
            for first in firsts
        ]
        return np.concatenate(orders)[start - firsts[0] : stop - firsts[0]] % 2 == 1


def dataset(scenario: Scenario, trials: int = 10_000, seed: int = 0, stream: bool = False) -> Any:
    """Independent windows with their labels, half of them busy, in a random order.

    `sim.save` writes the result as netCDF, and `sim.train(scenario, data=...)` takes it.

    Args:
        scenario: The world to draw from. Give it `snr_db=sim.Uniform(low, high)` for a span.
            With `places`, each trial is in a drop of its own.
        trials: How many windows in all.
        seed: Fixes every number. No seed gives windows that a sweep or a run also draws.
        stream: Return the same trials as a torch `IterableDataset`, which draws them as a
            `DataLoader` asks. An item is (iq, busy): float tensors, (users, 2, samples) and ().

    Returns:
        A Dataset with `iq` (trial, user, sample), and the labels `busy`, `snr_db` (trial, user),
        `gains` (trial, user) and `signal`. A user gets the waveform times its gain, at its SNR.
        Where nothing is on the air, they are NaN, 0 and "none". An idle trial that has a signal is
        an emulator's. With echoes or Doppler, a gain is the window's root mean square.

    Example:
        >>> data = dataset(Scenario(users=3, samples=100), trials=10)
        >>> data["iq"].shape, int(data["busy"].sum())
        ((10, 3, 100), 5)
    """
    import xarray

    setup = checked_setup(scenario, seed)
    trials = checked("trials", trials, Count)
    assert scenario.world.primary
    any_drop = setup.world.at(scenario.world.primary)
    sampler = Sampler(any_drop, "samples", Streams(seed).child("dataset"))
    examples = Examples(sampler, setup.reporting, trials)
    if checked("stream", stream, bool):
        from simulator.studies.streaming import Stream

        return Stream(examples)
    require_room(scenario, trials, advice="pass stream=True")
    whole: dict[str, Array] = {}
    for chunk in progress(range(examples.chunks), examples.chunks, "Drawing"):
        for name, values in examples.draw(chunk).items():
            if name not in whole:
                whole[name] = np.empty((trials, *values.shape[1:]), values.dtype)
            whole[name][chunk * sampler.chunk :][: len(values)] = values
    whole["signal"] = whole["signal"].astype(str)
    variables = {name: (_DIMENSIONS[: values.ndim], values) for name, values in whole.items()}
    return xarray.Dataset(variables, attrs=provenance.attributes(scenario, seed, trials=trials))
