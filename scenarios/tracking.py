"""What does memory buy, and what does it do to the delay in noticing a returning primary?

python scenarios/tracking.py
"""

from pathlib import Path

import matplotlib.pyplot as plt

import simulator as sim
from simulator import detectors, traffic

scenario = sim.Scenario(
    snr_db=-17.9,
    frame_s=0.01,
    traffic=traffic.OnOff(mean_busy_s=0.4, mean_idle_s=0.6),
    detector=detectors.Tracked(detectors.Energy()),
)


def main(folder=Path("results"), duration_s=5000):
    folder.mkdir(exist_ok=True)
    both = ["energy", scenario.detector]
    result = sim.sweep(
        scenario, snr_db=[-22, -20, -17.9, -16], detector=both, duration_s=duration_s, seed=1
    )
    print(result[["pd", "pfa", "detection_delay_s", "interference"]].to_dataframe())
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
    sim.plot.pd_vs_snr(result, ax=left)
    sim.plot.curves(result, "detection_delay_s", "snr_db", ax=right)
    figure.savefig(folder / "tracking.png")
    return result


if __name__ == "__main__":
    main()
