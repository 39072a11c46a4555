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
from simulator.events.setup import Motion, Setup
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
            users = (part.faults.users,)
            yield from (Probe(decisions.try_falsifier, one, users) for one in part.falsifiers)
        case Schedule():
            yield from (Probe(timing.try_traffic, traffic, ()) for traffic in part.traffics)
            yield Probe(timing.try_policy, part.policy, (part,))
        case Motion():
            yield Probe(timing.try_mobility, part.mobility, (part,))
        case Setup():
            yield Probe(timing.try_demand, part.medium.demand, (part.world.frontend.users,))
        case Model():
            yield from _probes_of_model(part)


def _probes_of_model(model: Model) -> Iterator[Probe]:
    sizes = (model.users, model.samples, model.real_samples)
    detector = model.base
    inner = detector.report.inner
    if inner:
        yield from _probes_of_model(Model(inner.base, 1, *sizes[1:]))
    yield Probe(decisions.try_local, detector.local, sizes)
    if not model.is_sender_ready:
        return  # what the center gets is not known yet
    sent = (detector.local, detector.quantizer, model.sender_weights or None, *sizes)
    yield Probe(decisions.try_features, detector.features, sent)
    yield Probe(decisions.try_classifier, detector.classifier, (None, detector.features, *sent))
    memory: Any = model.detector.memory
    if memory and memory.supervised:
        given = (memory.frames, detector.features, *sent)
        yield Probe(decisions.try_classifier, memory.supervised, given)
    elif model.calibrations:
        yield Probe(decisions.try_memory, memory, (model,))
