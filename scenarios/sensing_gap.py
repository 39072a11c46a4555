"""How much does a policy that was trained on perfect sensing lose on real sensing?

python scenarios/sensing_gap.py    (it needs the `rl` extra and stable-baselines3)
"""

from pathlib import Path

import gymnasium
import matplotlib.pyplot as plt
import torch
from stable_baselines3 import PPO

import simulator as sim

real = sim.Scenario(detector="energy", snr_db=-20, traffic=[sim.traffic.OnOff(1, 0.5)] * 3)
perfect = real.replace(perfect_sensing=True)


def trained(scenario, steps):
    torch.set_num_threads(1)
    env = gymnasium.make("simulator.envs:coopsense/Access-v0", scenario=scenario)
    return sim.envs.Agent(PPO("MlpPolicy", env, gamma=0.5, seed=1).learn(steps))


def main(folder=Path("results"), steps=30_000, duration_s=2000):
    folder.mkdir(exist_ok=True)
    naive = trained(perfect, steps)
    studies = {
        "trained and run on perfect sensing": perfect.replace(policy=naive),
        "trained on perfect sensing": real.replace(policy=naive),
        "trained on real sensing at −20 dB": real.replace(policy=trained(real, steps)),
    }
    result = sim.sweep(studies, snr_db=[-23, -20, -17], duration_s=duration_s, seed=7)
    print(result[["throughput", "interference"]].to_dataframe().round(3))
    figure, axes = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
    for ax, name in zip(axes, ("throughput", "interference"), strict=True):
        sim.plot.curves(result, name, "snr_db", ax=ax)
    figure.savefig(folder / "sensing_gap.png")
    return result


if __name__ == "__main__":
    main()
