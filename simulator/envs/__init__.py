"""Environments for reinforcement learning. They step the same engine as `simulate`."""

from simulator.core.extras import importing

with importing("rl", "an environment"):
    import gymnasium
    import pettingzoo  # noqa: F401

from simulator.envs.agents import Agent, recent_verdicts
from simulator.envs.parallel import ParallelAccess, parallel_env
from simulator.envs.single import Access
from simulator.envs.vector import VectorAccess

__all__ = ["Access", "Agent", "ParallelAccess", "VectorAccess", "parallel_env", "recent_verdicts"]

gymnasium.register(
    "coopsense/Access-v0",
    entry_point="simulator.envs:Access",
    vector_entry_point="simulator.envs:VectorAccess",
)
