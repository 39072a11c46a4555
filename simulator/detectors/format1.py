"""Models of format version 1: the stages that their scores include, and their hash's recipe.

Version 1 stores only a hash of the conditions that its thresholds hold for. To tell whether a
scenario has those conditions, `holds_for` must hash it just as version 0.1.0 did. So nothing here
may follow a change elsewhere, and nothing else should use it.
"""

from __future__ import annotations

import dataclasses
import dis
import os
import sys
import types
from functools import cached_property
from typing import Any

import numpy as np

from simulator.core import source
from simulator.core.arrays import Real, Weights
from simulator.core.identity import PLAIN, array_text, digest, path_text
from simulator.core.models import model, tag_of
from simulator.detectors.bands import Positions, widths_up_to
from simulator.detectors.calibration import LEVELS, Calibration
from simulator.detectors.guards import Override, StrongSignalGuard, excess
from simulator.detectors.memory import Step, Trained, listed
from simulator.detectors.reception import Reception
from simulator.detectors.reputation import Reputation
from simulator.detectors.tracked import Tracked
from simulator.detectors.trusted_votes import VotesCenter

SUFFIX = ".1"
"""Ends the tag of a stage, and the conditions of a model, that are version 1's."""

_TIE_BREAK = 1e-6
_SHIFTS = np.array([0.3, 0.6, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0])
_LATER_FIELDS = {
    "keep_dc": True,
    "rolloff": None,
    "method": "fam",
    "path_loss": None,
    "in_phase": False,
}
"""Fields that version 1 lacked, with the value that gives its behaviour."""
_CLASS_NOISE = {"__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "_abc_impl"}


def upgrade(header: dict[str, Any], groups: dict[str, Weights]) -> None:
    """Rewrite the content of a version 1 file as that of version 2."""
    header["conditions"] += SUFFIX
    detector = header["detector"]
    if detector["model"] == "detectors.Tracked":
        detector["model"] += SUFFIX
        rhythm = groups["rhythm"]
        if rhythm:
            groups["memory"] = {"switching": rhythm["switching"], "point_shares": rhythm["shares"]}
        groups["calibration.memory"] = groups["calibration.tracked"]
    if detector["model"] == "detectors.Reputation":
        detector["model"] += SUFFIX
    base = detector.get("detector", detector)
    if not base.get("classifier"):
        return
    base["overrides"] = [{"model": tag_of(TieBreak)}, {"model": tag_of(StrongSignalGuard)}]
    for count in header["fits"]:
        scaling = groups[f"scaling.{count}"]
        # Its gains already carry the signs.
        guard = {"signs": np.ones(1), "limit": scaling.pop("limit"), "top": scaling.pop("top")}
        groups[f"override.{count}.0"] = groups[f"override.{count}.1"] = guard
        if base["features"]["model"] == "detectors.Bands":
            reference = groups[f"reference.{count}"]
            reference["findings"] = _centred_prior(cells=len(reference["value"]) - 1)


def _centred_prior(cells: int) -> Real:
    """Version 1 had fixed odds that the receiver is tuned to the band."""
    positions = Positions.of(cells, widths_up_to(cells / 2))
    widths = positions.widths
    _, places, counts = np.unique(widths, return_inverse=True, return_counts=True)
    odds = np.where(8 * widths >= cells, 2, 0.25) * counts[places]
    is_centred = positions.bands[:, 0] == (cells - widths // 2) % cells
    return np.where(is_centred, odds, 1).astype(np.float32)


@model(tag="detectors.TieBreak")
class TieBreak(Override):
    """Adds a millionth of the guard's e/L to every score."""

    def fit(self, idle: Real, busy: Real, scores: Real) -> Weights:
        # A classifier that is trained anew gets no such help.
        return {"signs": np.zeros(1), "limit": np.ones(1)}

    def apply(self, weights: Weights, features: Real, scores: Real) -> Real:
        return scores + _TIE_BREAK * (excess(features * weights["signs"]) / weights["limit"])


@model(tag="detectors.Tracked" + SUFFIX)
class PointTracked(Tracked):
    """Takes each deflection as exact, a vote's too. Trained anew, it is a plain `Tracked`."""

    @property
    def label(self) -> str:
        return Tracked(self.detector).label

    def prepare(self, trained: Trained, reception: Reception) -> list[Any]:
        if "point_shares" not in trained.weights:
            return super().prepare(trained, reception)
        is_vote = self.detector.features.quantizer.has_threshold
        deflections = trained.scorer.assess(reception).each(_of_votes if is_vote else _of_scores)
        ratios = np.exp(deflections[:, None] * _SHIFTS - _SHIFTS**2 / 2)
        return listed(np.log(ratios @ trained.weights["point_shares"]))


@model(tag="detectors.Reputation" + SUFFIX)
class CountingReputation(Reputation):
    """Sets the local threshold by the count of trusted users. Trained anew, it is a plain one."""

    @property
    def label(self) -> str:
        return Reputation(self.detector, self.memory_frames).label

    def start(self, trained: Trained) -> Step:
        if trained.weights:
            return super().start(trained)
        return _CountingCenter(trained, self.memory_frames).step


class _CountingCenter(VotesCenter):
    def announce(self, trust: Real) -> None:
        scorer = self.trained.scorer
        trusted = max(min(scorer.calibrations), round(trust.sum()))
        self.weights = trust
        self.shift = scorer.calibration(trusted).threshold - self.trained.threshold


def _of_votes(calibration: Calibration, scores: Real) -> Real:
    return np.where(scores > calibration.threshold, 1.75, -0.2)


def _of_scores(calibration: Calibration, scores: Real) -> Real:
    from scipy.special import ndtri

    values, groups = np.unique(calibration.quantiles, return_inverse=True)
    widths = np.gradient(LEVELS)
    levels = np.bincount(groups, LEVELS * widths) / np.bincount(groups, widths)
    return np.interp(scores, values, -ndtri(levels))


def holds_for(conditions: str, scenario: Any, seed: int, drop: int) -> bool:
    """Whether a model is of version 1, and was calibrated for this scenario."""
    if not conditions.endswith(SUFFIX) or _signal_has_changed(scenario):
        return False
    if scenario.train_under_attack or scenario.link.fades:
        return False
    try:
        return conditions == _hash(_conditions(scenario, seed, drop)) + SUFFIX
    except source.Opaque, RecursionError:
        return False


def _signal_has_changed(scenario: Any) -> bool:
    """Whether the threshold rests on busy trials that version 0.1.0 drew wrongly."""
    way = scenario.world.propagation
    started_early = any(way.margins) and not getattr(way.signal, "stationary", False)
    lost_power = scenario.real_samples and not way.is_flat
    uses_busy_trials = scenario.pd or isinstance(scenario.untrained, Tracked)
    return bool(uses_busy_trials and (started_early or lost_power))


def _conditions(scenario: Any, seed: int, drop: int) -> list[Any]:
    s = scenario
    faults = scenario.control.faults
    detector = scenario.detector.base
    target = ["pd", s.pd] if s.pd else [s.own_boundary or s.pfa]
    target.append(detector.features)
    noise_rate = hasattr(s.noise, "prepared") and s.sample_rate_hz
    converter = [s.receivers.dc_offset_db, s.receivers.bits, s.receivers.headroom_db]
    idle = [s.users, s.samples, s.real_samples, s.noise, noise_rate, *converter]
    busy = [*idle, s.sample_rate_hz, s.signal, s.channel, s.receivers, s.places]
    link = [faults.survival, faults.flip, faults.on_time, faults.averages and faults.rounds]
    network = [] if faults.is_ideal else [*link, s.cooperation, s.failures]
    if isinstance(s.untrained, Tracked):
        rhythm = [s.snr_db, s.traffic, s.frame_s, s.policy]
        return [*target, *busy, *network, *rhythm, s.places and [seed, drop]]
    world = [s.snr_db, *busy] if s.pd else idle
    is_mixed = detector.has_one_threshold(faults) or faults.favours_some
    return [*target, *world, *(network if is_mixed else [])]


def _hash(values: Any) -> str:
    return digest([_hash(x) if type(x) in (tuple, list) else _visit(x, ()) for x in values])


class _Text(str):
    """A part that is already a description."""


def _visit(value: Any, enclosing: tuple[int, ...]) -> str:
    if type(value) is _Text:
        return value
    if isinstance(value, PLAIN):
        return repr(value)
    if isinstance(value, str | os.PathLike):
        return path_text(value)
    if id(value) in enclosing:
        return f"cycle {enclosing.index(id(value))}"
    within = (*enclosing, id(value))
    if type(value) in (set, frozenset):
        return digest(sorted(_visit(item, within) for item in value))
    return digest([_visit(part, within) for part in _parts(value)])


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if kind in (tuple, list):
        return [_Text("sequence"), *value]
    if kind in (dict, types.MappingProxyType):
        return [part for key, item in value.items() for part in (_Text(repr(key)), item)]
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.hasobject else [_Text(array_text(value))]
    if isinstance(value, types.ModuleType):
        return [_Text(f"{_library(value.__name__)} {value.__name__}")]
    if isinstance(value, types.FunctionType | type):
        return _code_parts(value)
    if isinstance(value, types.CodeType):
        return [value.co_code, _Text(repr(value.co_names)), value.co_consts]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if tag_of(kind):
        return [kind, value.identity] if hasattr(value, "identity") else [kind, *_fields(value)]
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        return [value.detach().cpu().numpy()]
    if isinstance(value, types.MethodType | property | cached_property):
        return source.parts_of(value)
    if hasattr(value, "dist") and hasattr(value, "kwds"):
        state = {k: v for k, v in vars(value.dist).items() if isinstance(v, (*PLAIN, np.ndarray))}
        return [type(value.dist), state, value.args, value.kwds]
    return source.parts_of(value)


def _fields(value: Any) -> list[Any]:
    named = [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return [x for name, x in named if not (name in _LATER_FIELDS and x == _LATER_FIELDS[name])]


def _library(module: str) -> str | None:
    top = module.partition(".")[0]
    if not source.is_installed(top):
        return None
    if top == "simulator" or top in sys.builtin_module_names:
        return top
    return f"{top} {getattr(sys.modules[top], '__version__', '')}"


def _code_parts(value: Any) -> list[Any]:
    is_class = isinstance(value, type)
    home = value.__module__ if is_class else value.__globals__.get("__name__", "")
    library = _library(home) and _library(value.__module__ or "")
    name = value.__qualname__
    if library == "simulator" and "<locals>" not in name:
        tag = tag_of(value) if is_class else None
        return [_Text(tag or f"{value.__module__.split('.')[1]}.{name}")]
    if library and "<locals>" not in name:
        return [_Text(f"{library} {value.__module__}.{name}")]
    if is_class:
        members = {key: member for key, member in vars(value).items() if _counts(key, member)}
        return [_Text(name), value.__bases__, members]
    names = sorted(_global_names(value.__code__) & value.__globals__.keys())
    return [
        value.__code__,
        value.__defaults__,
        value.__kwdefaults__,
        vars(value),
        [cell.cell_contents for cell in value.__closure__ or ()],
        {name: value.__globals__[name] for name in names},
    ]


def _counts(key: str, member: Any) -> bool:
    """Of a class's special members, only the methods that the user wrote."""
    if key in _CLASS_NOISE or isinstance(member, types.MemberDescriptorType):
        return False
    if not key.startswith("__"):
        return True
    if not isinstance(member, types.FunctionType) or "__create_fn__" in member.__code__.co_qualname:
        return False
    return not _library(member.__globals__.get("__name__", ""))


def _global_names(code: types.CodeType) -> set[str]:
    steps = dis.get_instructions(code)
    own = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return own.union(*(_global_names(x) for x in code.co_consts if isinstance(x, types.CodeType)))
