"""How many sensors, and how long a window, meet the CBRS rule under shadowing?

python scenarios/cbrs_rule.py

A sensor must detect 99 % of bursts that peak at -89 dBm/MHz, in -109 dBm/MHz of noise. That peak is
the median here. Each window holds pulses, so the time to wait for the radar's beam comes on top.
"""

from pathlib import Path

import simulator as sim

PD = 0.99
scenario = sim.Scenario(
    signal=sim.signals.Radar(peak_snr=True),
    sample_rate_hz=10e6,
    received_dbm=-89,
    noise_figure_db=5,
    places=sim.Places(area_m=2000, exponent=0, shadowing_db=8),
    detector="pulses",
    pfa=0.05,
)


def main(folder=Path("results"), windows_ms=(1, 5), users=(1, 2, 3), drops=2000):
    folder.mkdir(exist_ok=True)
    windows = {f"{ms:g} ms": scenario.replace(samples=round(ms * 10_000)) for ms in windows_ms}
    result = sim.sweep(windows, users=list(users), drops=drops, trials=1, seed=1)
    print(result[["pd", "pd_low", "pd_high"]].to_dataframe().round(4))
    print("Fewest sensors:", result["users"].where(result["pd_low"] >= PD).min("users").values)
    ax = sim.plot.pd_vs_users(result, theory={"the rule": lambda users: PD})
    ax.figure.savefig(folder / "cbrs_rule.png")
    return result


if __name__ == "__main__":
    main()
