"""What peak SNR does Pulses need on our rebuild of NIST's recipe for CBRS radars?

python scenarios/nist_radar.py

Each window is 80 ms at 10 MS/s, with a burst from any of the five bins. It is not NIST's data.
"""

from pathlib import Path

import simulator as sim

PUBLISHED = {10: 0.703, 12: 0.872, 14: 0.973, 16: 1.0}
"""Pd of NIST's best network by SNR in dB, at Pfa 0.021 (Caromi et al., DySPAN 2021)."""

scenario = sim.Scenario(
    users=1,
    samples=800_000,
    sample_rate_hz=10e6,
    frame_s=0.1,
    signal=sim.signals.Radar(peak_snr=True),
    detector="pulses",
    pfa=0.021,
)


def main(folder=Path("results"), trials=1000, **changes):
    folder.mkdir(exist_ok=True)
    result = sim.sweep(scenario, snr_db=[3, 5, 6, 7, 9], trials=trials, seed=1, **changes)
    print(result[["pd", "pd_low", "pd_high", "pfa", "pfa_low", "pfa_high"]].to_dataframe().round(3))
    ax = sim.plot.pd_vs_snr(result)
    ax.plot(list(PUBLISHED), list(PUBLISHED.values()), "kx:", label="NIST's best, on their data")
    ax.set(xlabel="Peak SNR in 1 MHz (dB)", xticks=range(2, 17, 2))
    ax.legend()
    ax.figure.savefig(folder / "nist_radar.png")
    return result


if __name__ == "__main__":
    main()
