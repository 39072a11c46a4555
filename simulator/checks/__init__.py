"""The one place where the user's own models are tried out before they are used.

Whatever work is given is fingerprinted first. That runs a probe on each of the user's models in
it, once in a call. A probe refuses a model that would give wrong numbers, and what it returns
becomes part of the key.
"""

from collections.abc import Iterator
from typing import Any

from simulator.checks import decisions, physics, timing
from simulator.core.identity import Fingerprints, Probe
from simulator.detectors import Model
from simulator.detectors.reception import Reporting
from simulator.events.schedule import Schedule
from simulator.sampling.world import Frontend, World


def checking_keys() -> Fingerprints:
    """Fingerprints for one call, which also check each model that they meet."""
    return Fingerprints(probes_of)


def probes_of(part: Any) -> Iterator[Probe]:
    """The probes of the models that one part of a task holds."""
    match part:
        case Frontend():
            sizes: Any = (part.users, part.samples, part.real, part.noise_rate_hz)
            yield Probe(physics.try_noise, part.noise, sizes)
        case World(propagation=way, frontend=frontend) if way:
            sizes = (frontend.samples, frontend.real, way.sample_rate_hz)
            yield Probe(physics.try_signal, way.signal, sizes)
            yield Probe(physics.try_channel, way.channel, (frontend.users, way.sample_rate_hz))
            yield Probe(physics.try_impostor, part.impostor, ())
        case Reporting():
            yield Probe(decisions.try_falsifier, part.falsifier, (part.faults.users,))
        case Schedule():
            yield from (Probe(timing.try_traffic, traffic, ()) for traffic in part.traffics)
            yield Probe(timing.try_policy, part.policy, (len(part.traffics),))
        case Model():
            sizes = (part.users, part.samples, part.real_samples)
            yield Probe(decisions.try_features, part.base.features, sizes)
            yield Probe(
                decisions.try_classifier, part.base.classifier, (part.base.features, *sizes)
            )
            if part.calibrations:
                yield Probe(decisions.try_memory, part.detector.memory, (part.scorer, *sizes))
