"""What an agent observes, and a trained agent as a scenario's policy."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from collections.abc import Generator as Coroutine
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.access import Learner, Outcome
from simulator.access.protocols import Actions
from simulator.core.arrays import Bool, Int, Real, returned
from simulator.core.compiled import kernel
from simulator.core.own import fresh_copy
from simulator.core.protocols import require_arguments
from simulator.core.validation import naming
from simulator.events.tuning import ASLEEP

type Observations = Coroutine[Real, Outcome]

_FADE = 0.8
_HALF_QUEUE = 4


def recent_verdicts(groups: int, channels: int) -> Observations:
    """The default observation: `channels` + 2 numbers for each group, from −1 to 1.

    A channel's number is 1 after an idle verdict and −1 after a busy one, and shrinks by a fifth
    in each frame. Next comes 1 if most of the last frame's airtime was acknowledged, −1 if not,
    and 0 if there was none. The last is q/(q + 4), for the q packets that wait.

    Args:
        groups: How many groups, or copies of one, observe at once.
        channels: The licensed channels.

    Example:
        >>> next(recent_verdicts(groups=1, channels=3)).shape
        (1, 5)
    """
    seen = np.zeros((groups, channels + 2), np.float32)
    while True:
        last = yield seen.copy()
        _remember(seen, last.channel, last.busy, last.sent_s, last.acknowledged_s, last.queue)


@kernel
def _remember(
    seen: Real, channel: Int, busy: Bool, sent_s: Real, acknowledged_s: Real, queue: Int
) -> None:
    for group in range(len(seen)):
        for place in range(seen.shape[1] - 2):
            seen[group, place] *= _FADE * (abs(seen[group, place]) > 1e-20)
        if channel[group] >= 0:
            seen[group, channel[group]] = -1 if busy[group] else 1
        seen[group, -2] = np.sign(acknowledged_s[group] - sent_s[group] / 2)
        seen[group, -1] = queue[group] / (queue[group] + _HALF_QUEUE)


def observations(observation: Callable[..., Any], groups: int, channels: int) -> Observations:
    """Those of a generator function like `recent_verdicts`, or of a function of the outcome."""
    if observation is recent_verdicts:
        return recent_verdicts(groups, channels)
    with naming("observation"):
        if inspect.isgeneratorfunction(observation):
            require_arguments(observation, "groups", "channels")
            return _checked(observation(groups, channels), groups)
        require_arguments(observation, "outcome")
        return _checked(_without_memory(observation, groups), groups)


def _without_memory(observe: Callable[[Outcome], Real], groups: int) -> Observations:
    nothing = (ASLEEP, True, 0.0, 0.0, 0, 0, 0)
    outcome = Outcome(*(np.full(groups, value) for value in nothing))
    while True:
        outcome = yield observe(outcome)


def _checked(own: Observations, groups: int) -> Observations:
    seen = next(own)
    shape = (groups, *np.shape(seen)[1:]) if np.ndim(seen) > 1 else (groups, 1)
    while True:
        outcome = yield returned("observation: it", seen, shape, "biuf").astype(np.float32)
        seen = own.send(outcome)


def checked_action(action: Any, channels: int) -> int | None:
    """The channel that it stands for, or None for sleep."""
    is_whole = isinstance(action, int | np.integer) or (
        np.shape(action) == () and np.asarray(action).dtype.kind in "iu"
    )
    if not (is_whole and 0 <= action <= channels):
        raise ValueError(f"action: must be a whole number from 0 to {channels}, not {action!r:.60}")
    return None if action == channels else int(action)


@dataclass(frozen=True, eq=False)
class Agent(Learner):
    """A trained agent as a scenario's `policy`. Each group acts on its own observations.

    Args:
        agent: A function from one observation to an action, or a model with `predict`, as those of
            Stable-Baselines3 have. That is asked for its deterministic action.
        observation: What the environment was given to train it.

    Example:
        >>> import simulator as sim
        >>> greedy = Agent(lambda seen: seen[:3].argmax())
        >>> scenario = sim.Scenario(detector="energy", traffic=["on-off"] * 3, policy=greedy)
        >>> sim.simulate(scenario).metrics.throughput > 0.5
        True
    """

    agent: Any
    observation: Callable[..., Any] = recent_verdicts

    def __post_init__(self) -> None:
        if not (callable(self.agent) or hasattr(self.agent, "predict")):
            raise ValueError(f"agent: must be a function or have `predict`, not {self.agent!r:.60}")

    def __deepcopy__(self, memo: Any) -> Agent:
        """A model that predicts keeps no state, and its environment could not be copied."""
        if hasattr(self.agent, "predict"):
            return self
        return Agent(fresh_copy("policy", self.agent), self.observation)

    @property
    def label(self) -> str:
        """Its name in results and plots."""
        return f"Agent({getattr(self.agent, '__name__', type(self.agent).__name__)})"

    def actions(self, rng: Generator, channels: int) -> Actions:
        observer = observations(self.observation, 1, channels)
        seen = next(observer)
        trained_on = getattr(self.agent, "observation_space", seen[0]).shape
        if trained_on != seen[0].shape:
            raise ValueError(
                f"policy: the agent was trained on observations of shape {trained_on}, not "
                f"{seen[0].shape}. It needs as many channels, and the same `observation`"
            )
        while True:
            outcome = yield checked_action(self._act(seen[0]), channels)
            seen = observer.send(Outcome(*(np.array([value]) for value in outcome)))

    def _act(self, seen: Real) -> Any:
        if hasattr(self.agent, "predict"):
            return self.agent.predict(seen, deterministic=True)[0]
        return self.agent(seen)
