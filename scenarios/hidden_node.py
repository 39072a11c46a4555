"""How often does shadowing hide the primary, and how many users does it take to stop that?

python scenarios/hidden_node.py
"""

from pathlib import Path

import matplotlib.pyplot as plt

import simulator as sim

scenario = sim.Scenario(users=8, snr_db=-12, detector="energy", places=sim.Places(shadowing_db=8))


def main(folder=Path("results")):
    folder.mkdir(exist_ok=True)
    spacings = {
        f"shadows {metres} m wide": scenario.replace(
            places=sim.Places(shadowing_db=8, decorrelation_m=metres)
        )
        for metres in (20, 500)
    }
    result = sim.sweep(spacings, users=[1, 2, 4, 8, 16], drops=200, trials=1000, seed=1)
    print(result["outage"].to_pandas())
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
    sim.plot.network_map(scenario, ax=left, seed=1)
    sim.plot.curves(result, "outage", "users", ax=right)
    figure.savefig(folder / "hidden_node.png")
    return result


if __name__ == "__main__":
    main()
