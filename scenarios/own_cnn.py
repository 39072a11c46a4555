"""How does a CNN of your own, on raw samples, stand against the baselines?

python scenarios/own_cnn.py
"""

from pathlib import Path

from torch import nn

import simulator as sim

module = nn.Sequential(
    nn.Flatten(1, 2),  # (trials, users, 2, samples) to a channel for each user's I and Q
    nn.Conv1d(4, 16, kernel_size=16, stride=4),
    nn.ReLU(),
    nn.AdaptiveAvgPool1d(1),
    nn.Flatten(),
    nn.Linear(16, 1),
)
mine = sim.detectors.Learned("iq", module, name="my CNN", batch_size=128)
scenario = sim.Scenario(users=2, samples=256, snr_db=-10, detector=mine)


def main(folder=Path("results"), trials=4000):
    folder.mkdir(exist_ok=True)
    detectors = [mine, "complex-cnn", "ig-dnn", "max-eigenvalue", "energy"]
    result = sim.sweep(scenario, detector=detectors, snr_db=range(-18, -3), trials=trials, seed=1)
    print(sim.snr_for_pd(result, 0.9).to_pandas().round(1))
    sim.plot.pd_vs_snr(result).figure.savefig(folder / "own_cnn.png")
    return result


if __name__ == "__main__":
    main()
