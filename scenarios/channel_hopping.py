"""Which policy finds the most airtime on four unequally busy channels?

python scenarios/channel_hopping.py
"""

from pathlib import Path

import matplotlib.pyplot as plt

import simulator as sim
from simulator import access, traffic

scenario = sim.Scenario(
    snr_db=-15,
    frame_s=0.02,
    detector="energy",
    pfa=0.02,
    policy=access.Bandit(),
    handoff_s=0.002,
    traffic=[traffic.OnOff(busy_s, 1 - busy_s) for busy_s in (0.9, 0.6, 0.2, 0.8)],
)
POLICIES = {
    "fixed on 0": access.Fixed(0),
    "round robin": access.RoundRobin(),
    "round robin, staying": access.RoundRobin(stay_while_idle=True),
    "bandit": access.Bandit(),
}


def main(folder=Path("results")):
    folder.mkdir(exist_ok=True)
    studies = {name: scenario.replace(policy=policy) for name, policy in POLICIES.items()}
    result = sim.sweep(studies, duration_s=2000, seed=1)
    print(result[["throughput", "interference", "handoffs"]].to_dataframe())
    figure, axes = plt.subplots(2, figsize=(10, 6), layout="constrained")
    for ax, name in zip(axes, ("round robin", "bandit"), strict=True):
        run = sim.simulate(studies[name], duration_s=60, seed=1)
        sim.plot.channel_use(run, ax=ax, start_s=54).set_title(name)
    figure.savefig(folder / "channel_hopping.png")
    return result


if __name__ == "__main__":
    main()
