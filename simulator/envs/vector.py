"""Many copies of the Gymnasium environment, on one clock."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from pydantic import Field

from simulator.core.arrays import Bool, Real
from simulator.core.validation import Count, checked
from simulator.envs.episodes import Episodes, Reward
from simulator.events.tuning import ASLEEP
from simulator.scenario import Scenario

MAX_COPIES = 100_000


class VectorAccess(VectorEnv[Real, Any, Any]):
    """`Access` in many copies, each with its own traffic, noise, fading and packets.

    They share an episode's drop and paths. All end together, and the next step resets them.

    Args:
        num_envs: How many copies.
        scenario: As for `Access`, as are the next three.
        duration_s: The length of an episode.
        reward: A function of (outcome, harm_s).
        observation: A function of the outcome, or a generator function.

    Example:
        >>> import gymnasium
        >>> name = "simulator.envs:coopsense/Access-v0"
        >>> envs = gymnasium.make_vec(name, num_envs=8, scenario=Scenario(detector="energy"))
        >>> envs.reset(seed=1)[0].shape
        (8, 3)
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        scenario: Scenario | None = None,
        duration_s: float = 60,
        reward: Reward | None = None,
        observation: Callable[..., Any] | None = None,
    ) -> None:
        self.num_envs = checked("num_envs", num_envs, Annotated[Count, Field(le=MAX_COPIES)])
        self._episodes = Episodes(scenario, duration_s, reward, observation, self.num_envs)
        self._episodes.require_one_group()
        self.single_action_space = self._episodes.action_space()
        self.single_observation_space = self._episodes.observation_space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._has_ended = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Real, dict[str, Any]]:
        super().reset(seed=seed)
        self._has_ended = False
        return self._episodes.reset(seed, self.np_random), {}

    def step(self, actions: Any) -> tuple[Real, Real, Bool, Bool, dict[str, Any]]:
        never = np.zeros(self.num_envs, bool)
        if self._has_ended:
            return self.reset()[0], np.zeros(self.num_envs), never, never.copy(), {}
        seen, rewards, harm_s = self._episodes.step(self._channels(np.asarray(actions)))
        self._has_ended = not self._episodes.frames_left
        info = {"harm_s": harm_s, "_harm_s": ~never}
        return seen, rewards.astype(float), never, never | self._has_ended, info

    def _channels(self, actions: Any) -> list[int]:
        channels = self._episodes.channels
        is_whole = actions.shape == (self.num_envs,) and actions.dtype.kind in "iu"
        if not is_whole or actions.min() < 0 or actions.max() > channels:
            raise ValueError(f"actions: must be {self.num_envs} whole numbers from 0 to {channels}")
        return np.where(actions == channels, ASLEEP, actions.astype(int)).tolist()
