"""How many users can flip their votes before fusion fails, with and without reputation?

python scenarios/liars.py
"""

from pathlib import Path

import matplotlib.pyplot as plt

import simulator as sim
from simulator import attacks

scenario = sim.Scenario(
    users=10, samples=1000, snr_db=-14, detector="reputation", attack=attacks.Liars(3)
)


def main(folder=Path("results"), duration_s=3000):
    folder.mkdir(exist_ok=True)
    liars = [attacks.Liars(count, says="opposite") for count in range(5)]
    result = sim.sweep(
        scenario, attack=liars, detector=["vote", "reputation"], duration_s=duration_s, seed=1
    )
    result = result.assign_coords(attack=range(5)).rename(attack="liars")
    print(result[["pd", "pfa"]].to_dataframe())
    same_pfa = result["pfa"].sel(liars=3, detector="reputation").item()
    honest = sim.sweep(
        scenario, users=7, attack=None, detector="vote", pfa=same_pfa, trials=100_000
    )
    print(f"discarding exactly those three, at Pfa {same_pfa:.3f}: Pd {honest['pd']:.3f}")
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
    sim.plot.curves(result, "pd", "liars", ax=left)
    sim.plot.curves(result, "pfa", "liars", ax=right)
    figure.savefig(folder / "liars.png")
    return result


if __name__ == "__main__":
    main()
