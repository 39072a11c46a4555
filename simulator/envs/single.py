"""The Gymnasium environment."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium

from simulator.core.arrays import Real
from simulator.envs.agents import checked_action
from simulator.envs.episodes import Episodes, Reward
from simulator.events.tuning import ASLEEP
from simulator.scenario import Scenario
from simulator.studies.simulation import Run


class Access(gymnasium.Env[Real, Any]):
    """One group picks a channel in each frame, senses it, and sends if the verdict is idle.

    The last action is to sleep. After `reset(seed=s)`, the same choices give the same trace as
    `simulate` with that seed. Each `reset()` without a seed moves on to a new drop and new traffic.

    Args:
        scenario: The network. The agent takes the place of its policy.
        duration_s: The length of an episode, after which it is truncated.
        reward: A function of (outcome, harm_s), which are arrays with one value for each agent.
            By default it is the acknowledged airtime as a share of the frame.
        observation: A function of the outcome, or a generator function like `recent_verdicts`.

    Example:
        >>> scenario = Scenario(detector="energy", traffic=["on-off"] * 3)
        >>> env = gymnasium.make("simulator.envs:coopsense/Access-v0", scenario=scenario)
        >>> seen, _ = env.reset(seed=1)
        >>> seen, reward, _, truncated, info = env.step(0)
    """

    def __init__(
        self,
        scenario: Scenario | None = None,
        duration_s: float = 60,
        reward: Reward | None = None,
        observation: Callable[..., Any] | None = None,
    ) -> None:
        self._episodes = Episodes(scenario, duration_s, reward, observation)
        self._episodes.require_one_group()
        self.action_space = self._episodes.action_space()
        self.observation_space = self._episodes.observation_space()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Real, dict[str, Any]]:
        super().reset(seed=seed)
        return self._episodes.reset(seed, self.np_random)[0], {}

    def step(self, action: Any) -> tuple[Real, float, bool, bool, dict[str, Any]]:
        episodes = self._episodes
        channel = checked_action(action, episodes.channels)
        seen, rewards, harm_s = episodes.step([ASLEEP if channel is None else channel])
        info = {"harm_s": harm_s.item()}
        return seen[0], float(rewards.item()), False, not episodes.frames_left, info

    def last_run(self) -> Run:
        """The episode that has just ended, with its metrics and trace."""
        return self._episodes.run()
