"""Does PPO learn to pick among three channels as well as the optimal myopic policy?

python scenarios/learned_access.py    (it needs the `rl` extra and stable-baselines3)
"""

import time
from pathlib import Path

import gymnasium
import torch
from stable_baselines3 import PPO

import simulator as sim

OPTIMUM = 0.693787
"""The share of slots that it uses with perfect sensing (Zhao, Krishnamachari and Liu, 2008)."""
scenario = sim.Scenario(
    detector="energy", traffic=[sim.traffic.Slotted(0.8, 0.2)] * 3, perfect_sensing=True
)


def trained(scenario, seed, steps=30_000):
    torch.set_num_threads(1)
    env = gymnasium.make("simulator.envs:coopsense/Access-v0", scenario=scenario)
    return sim.envs.Agent(PPO("MlpPolicy", env, gamma=0.5, seed=seed).learn(steps))


def main(folder=Path("results"), seeds=(1, 2, 3), steps=30_000, duration_s=5000):
    folder.mkdir(exist_ok=True)
    shares = []
    for seed in seeds:
        start = time.perf_counter()
        agent = trained(scenario, seed, steps)
        training_s = time.perf_counter() - start
        run = sim.simulate(scenario.replace(policy=agent), duration_s, seed=100 + seed)
        shares.append(float((~run.trace["decision"]).mean()) / OPTIMUM)
        print(f"seed {seed}: {shares[-1]:.1%} of the optimum, after {training_s:.0f} s of training")
    ax = sim.plot.channel_use(run, stop_s=5)
    ax.set_title("What the last agent does")
    ax.figure.savefig(folder / "learned_access.png")
    return shares


if __name__ == "__main__":
    main()
