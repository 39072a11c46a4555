"""The PettingZoo environment, with an agent for each group."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from simulator.envs.agents import checked_action
from simulator.envs.episodes import Episodes, Reward
from simulator.events.tuning import ASLEEP
from simulator.scenario import Scenario
from simulator.studies.simulation import Run


class ParallelAccess(ParallelEnv):
    """What `parallel_env` returns.

    Args:
        episodes: The scenario's episodes.
    """

    metadata = {"name": "coopsense_access_v0", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self.possible_agents = [f"group_{group}" for group in range(episodes.groups)]
        self.agents: list[str] = []
        self.action_spaces = {agent: episodes.action_space() for agent in self.possible_agents}
        self.observation_spaces = dict.fromkeys(self.possible_agents, episodes.observation_space())

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        seen = self._episodes.reset(seed, np.random.default_rng())
        if len(seen) != len(self.possible_agents):
            raise ValueError("cooperation: each drop must have as many groups as the first")
        self.agents = list(self.possible_agents)
        return self._each(seen), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        if self.agents and actions.keys() != set(self.agents):
            raise ValueError(f"actions: give one for each of group_0 to {self.agents[-1]}")
        asked = [checked_action(actions[agent], self._episodes.channels) for agent in self.agents]
        seen, rewards, harm_s = self._episodes.step([ASLEEP if x is None else x for x in asked])
        has_ended = not self._episodes.frames_left
        endings = [dict.fromkeys(self.agents, flag) for flag in (False, has_ended)]
        infos = self._each({"harm_s": harm} for harm in harm_s.tolist())
        self.agents = [] if has_ended else self.agents
        return self._each(seen), self._each(rewards.astype(float).tolist()), *endings, infos  # type: ignore[return-value]

    def last_run(self) -> Run:
        """The episode that has just ended, with its metrics and trace."""
        return self._episodes.run()

    def _each(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))


def parallel_env(
    scenario: Scenario,
    duration_s: float = 60,
    reward: Reward | None = None,
    observation: Callable[..., Any] | None = None,
) -> ParallelAccess:
    """A PettingZoo environment in which each group is an agent, who acts as in `Access`.

    Args:
        scenario: The network. The agents take the place of its policy.
        duration_s: The length of an episode, after which it is truncated.
        reward: A function of (outcome, harm_s), which are arrays with one value for each agent.
        observation: A function of the outcome, or a generator function like `recent_verdicts`.

    Example:
        >>> env = parallel_env(Scenario(users=2, detector="energy", cooperation="alone"))
        >>> list(env.reset(seed=1)[0])
        ['group_0', 'group_1']
    """
    return ParallelAccess(Episodes(scenario, duration_s, reward, observation))
