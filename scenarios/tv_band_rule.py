"""How many sensors, and how long a window, meet the TV-band rule under shadowing?

python scenarios/tv_band_rule.py

47 CFR 15.717 asks for ATSC at -114 dBm in 6 MHz, and for microphones at -107 dBm in 200 kHz. Those
are the medians here, and IEEE 802.22's Pd of 0.9 is to hold on average over the shadowing.
"""

from pathlib import Path

import matplotlib.pyplot as plt

import simulator as sim

PD = 0.9
sensors = sim.Scenario(
    noise_figure_db=11,
    noise=sim.noise.Gaussian(uncertainty_db=1),
    places=sim.Places(area_m=2000, exponent=0, shadowing_db=6),
)
RULES = {
    "ATSC": sensors.replace(
        signal="atsc", sample_rate_hz=6e6, received_dbm=-114, detector="atsc-pilot"
    ),
    "microphone": sensors.replace(
        signal="microphone", sample_rate_hz=200e3, received_dbm=-107, detector="spectrum"
    ),
}


def main(folder=Path("results"), windows_ms=(0.5, 2, 5), users=(1, 2, 4), drops=500):
    folder.mkdir(exist_ok=True)
    figure, axes = plt.subplots(1, 2, figsize=(11, 4.4), sharey=True, layout="constrained")
    results = {}
    for ax, (name, rule) in zip(axes, RULES.items(), strict=True):
        per_ms = rule.sample_rate_hz / 1000
        windows = {f"{ms:g} ms": rule.replace(samples=round(ms * per_ms)) for ms in windows_ms}
        result = sim.sweep(windows, users=list(users), drops=drops, trials=4, seed=1)
        print(f"{name}, at an SNR of {rule.snr_db:.1f} dB")
        print(result[["pd", "pd_low", "pd_high"]].to_dataframe().round(3))
        print("Fewest sensors:", result["users"].where(result["pd_low"] >= PD).min("users").values)
        sim.plot.pd_vs_users(result, ax, {"the rule": lambda users: PD}).set_title(name)
        results[name] = result
    figure.savefig(folder / "tv_band_rule.png")
    return results


if __name__ == "__main__":
    main()
