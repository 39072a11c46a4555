"""Beyond how many users does reporting cost more than it gains? Pd is held at 0.95.

python scenarios/reporting_cost.py
"""

from pathlib import Path

import simulator as sim
from simulator import network

scenario = sim.Scenario(
    snr_db=-16,
    samples=2000,
    frame_s=0.02,
    channel="rayleigh",
    detector="energy",
    pd=0.95,
    link=network.Link(rate_bps=100_000),
)


def main(folder=Path("results")):
    folder.mkdir(exist_ok=True)
    users = [1, 2, 4, 6, 8, 12, 16, 20, 24, 32, 48]
    result = sim.sweep(
        scenario, users=users, detector=["energy", "vote-or"], duration_s=1000, seed=1
    )
    print(result["hole_utilization"].idxmax("users").to_pandas())
    figure = sim.plot.curves(result, "hole_utilization", "users").figure
    figure.savefig(folder / "reporting_cost.png")
    return result


if __name__ == "__main__":
    main()
