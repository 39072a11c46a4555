"""How does Pd fall with the share of liars, when every rule for 3-bit reports holds its Pfa?

python scenarios/share_of_liars.py
"""

from pathlib import Path

import simulator as sim
from simulator.detectors import Fused, Reputation

liars = sim.attacks.Liars(3, says="opposite")
scenario = sim.Scenario(users=10, samples=1000, snr_db=-15, detector=Fused(bits=3), attack=liars)
attacked = scenario.replace(train_under_attack=True)
RULES = {
    "sum": attacked,
    "trimmed mean": attacked.replace(detector=Fused(bits=3, rule="trimmed-mean")),
    "reputation": scenario.replace(detector=Reputation(Fused(bits=3))),
}


def main(folder=Path("results"), duration_s=3000):
    folder.mkdir(exist_ok=True)
    result = sim.sweep(RULES, attack__users=range(5), duration_s=duration_s, seed=1)
    honest = sim.sweep(scenario, attack=None, users=range(6, 11), trials=100_000, seed=1)
    print(result[["pd", "pfa"]].to_dataframe().round(3), honest["pd"].to_pandas().round(3))
    shares = result.rename(attack__users="liars").assign_coords(liars=[0, 0.1, 0.2, 0.3, 0.4])
    bound = {"without the liars": lambda share: honest["pd"].interp(users=10 - 10 * share)}
    ax = sim.plot.curves(shares, "pd", "liars", theory=bound)
    ax.set(xlabel="Share of users who lie", title="Pfa 0.1")
    ax.figure.savefig(folder / "share_of_liars.png")
    return result.assign(pd_without=honest["pd"].sel(users=7))


if __name__ == "__main__":
    main()
