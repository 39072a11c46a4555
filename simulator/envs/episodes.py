"""What all three environments share: episodes of a scenario, stepped for all agents at once."""

from __future__ import annotations

from collections.abc import Callable
from collections.abc import Generator as Coroutine
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.random import Generator

from simulator.access import Outcome, RoundRobin
from simulator.core.arrays import Real, part_of, returned
from simulator.core.devices import CPU
from simulator.core.protocols import require_arguments
from simulator.core.randomness import seed_from
from simulator.core.validation import naming
from simulator.envs.agents import observations, recent_verdicts
from simulator.events import tuning
from simulator.events.clock import frames_in
from simulator.events.log import Log
from simulator.learning.workers import Workers
from simulator.scenario import Scenario
from simulator.scenario.assembly import Assembly
from simulator.scenario.definition import current
from simulator.studies.cases import Case, prepare_one
from simulator.studies.runs import RunTask
from simulator.studies.simulation import Run

Reward = Callable[[Outcome, Real], Real]
_LARGEST = float(np.finfo(np.float32).max)


class Episodes:
    """An agent is one group of one copy. Episode n of a seed is that seed's drop n."""

    def __init__(
        self,
        scenario: Scenario | None,
        duration_s: float,
        reward: Reward | None,
        observation: Callable[..., Any] | None,
        copies: int = 1,
    ) -> None:
        self.scenario = Scenario() if scenario is None else current(scenario)
        self.channels = self.scenario.channels
        self.frames_left = 0
        self.groups = len(Assembly(self.scenario, 0).setup.groups)
        self._frames = frames_in(duration_s, self.scenario.frame_s)
        self._duration_s = duration_s
        self._copies = copies
        self._reward = reward
        self._observation = observation or recent_verdicts
        self._case: Case | None = None
        if reward is not None:
            with naming("reward"):
                require_arguments(reward, "outcome", "harm_s")
        memory = self.scenario.untrained.memory
        if self._needs_steering and memory and not memory.steering_gain:
            raise ValueError(
                f"detector: the threshold of {memory.label} holds only under the policy that it is "
                "calibrated with, and an agent hops and sleeps as it likes. Use Tracked, give a "
                "memory of your own a `steering_gain`, or accept another rate with "
                "detector=sim.train(scenario).frozen()"
            )

    @property
    def _needs_steering(self) -> bool:
        """Whether a threshold from runs under the scenario's policy is to hold under an agent's."""
        memory = self.scenario.untrained.memory
        is_frozen = self.scenario.trained and self.scenario.trained.is_frozen
        return bool(memory and not (memory.calibrates_itself or is_frozen))

    def require_one_group(self) -> None:
        if self.groups > 1:
            raise ValueError(
                f"cooperation: it makes {self.groups} groups, and this environment has one agent. "
                "Use sim.envs.parallel_env(scenario)"
            )

    def action_space(self) -> spaces.Discrete[Any]:
        return spaces.Discrete(self.channels + 1)

    def observation_space(self) -> spaces.Box:
        shape = next(observations(self._observation, 1, self.channels)).shape[1:]
        bound = 1 if self._observation is recent_verdicts else _LARGEST
        return spaces.Box(-bound, bound, shape, np.float32)

    def reset(self, seed: int | None, rng: Generator) -> Real:
        """The first observations. With no seed yet, `rng` picks one."""
        if seed is None and self._case:
            self._case = self._next_case(self._case)
        else:
            seed = seed_from(rng) if seed is None else seed
            self._case = prepare_one(self.scenario, seed, Workers())
        case = self._case
        if self._needs_steering and not part_of(case.model.memory_weights, "steering"):
            raise ValueError(
                f"detector: this {case.model.label} was saved with a threshold for one policy, and "
                "an agent hops and sleeps as it likes. To train anew, pass model.detector"
            )
        schedule = replace(case.setup.schedule, policy=RoundRobin())  # the agents take its place
        case = replace(case, setup=replace(case.setup, schedule=schedule))
        self._task = RunTask.of(case, self._duration_s, CPU)
        self._log = Log(case.setup, self._frames) if self._copies == 1 else None
        self._engine = self._task.engine(self._log, self._copies)
        self._tally = self._task.tally(self._engine) if self._log else None
        self.frames_left = self._frames
        agents = range(self._copies * len(case.setup.groups))
        self._asked: list[int] = []
        self._tuners = [
            tuning.tuned(self._choices(agent), schedule, agent, {})
            for agent in (agents if schedule.handoff_frames else ())
        ]
        self._observer = observations(self._observation, len(agents), self.channels)
        return next(self._observer)

    def step(self, channels: list[int]) -> tuple[Real, Real, Real]:
        """Each agent's observation, reward, and harm in seconds. A channel may be `ASLEEP`."""
        if not self.frames_left:
            raise ValueError("step: call reset first, since no episode is running")
        self.frames_left -= 1
        if self._tuners:
            self._asked = channels
            channels = [next(tuner) for tuner in self._tuners]
        outcome, harm_s = self._engine.step(channels)
        if self._observation is not recent_verdicts:
            outcome, harm_s = _copies(outcome, harm_s)
        if self._reward is None:
            rewards = outcome.acknowledged_s / self.scenario.frame_s
        else:
            rewards = returned(
                "reward: it", self._reward(*_copies(outcome, harm_s)), harm_s.shape, "biuf"
            )
        return self._observer.send(outcome), rewards, harm_s

    def run(self) -> Run:
        if not self._case or self.frames_left:
            raise ValueError("run: there is one only when an episode has ended")
        assert self._log and self._tally
        totals = self._task.totals(self._engine, self._tally, None)
        return Run.of(self._case, totals, self._log, self._engine.air.timetables)

    def _next_case(self, last: Case) -> Case:
        seed = last.streams.seed
        if not self.scenario.places:
            return replace(last, drop=last.drop + 1)
        return prepare_one(self.scenario, seed, Workers(), last.drop + 1)

    def _choices(self, agent: int) -> Coroutine[int | None, Any]:
        while True:
            yield None if self._asked[agent] == tuning.ASLEEP else self._asked[agent]


def _copies(outcome: Outcome, harm_s: Real) -> tuple[Outcome, Real]:
    """For the user's functions, which must not be able to change the run's own record."""
    return Outcome(*(column.copy() for column in outcome)), harm_s.copy()
