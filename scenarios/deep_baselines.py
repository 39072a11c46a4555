"""Does DetectNet reach its published SNR, and what do ten frames give a CNN?

python scenarios/deep_baselines.py
"""

from pathlib import Path

import simulator as sim

signal = sim.signals.ExactPower(sim.signals.SingleCarrier("16qam", 8, rolloff=0.35))
scenario = sim.Scenario(users=1, samples=128, signal=signal, pfa=0.0592, detector="detectnet")


def detectnet(folder):
    detectors = ["detectnet", "energy"]
    result = sim.sweep(scenario, detector=detectors, snr_db=range(-12, -3), seed=1)
    print(sim.snr_for_pd(result, 0.9).to_pandas().round(2), result["pfa"][:, 0].to_pandas())
    sim.plot.pd_vs_snr(result).figure.savefig(folder / "detectnet.png")
    return result


def frames(duration_s=2000):
    study = {"detector": ["complex-cnn", "cnn-lstm"], "snr_db": [-22, -19]}
    result = sim.sweep(sim.Scenario(), **study, duration_s=duration_s, seed=1)
    print(result[["pd", "pfa"]].to_dataframe().round(3))
    return result


if __name__ == "__main__":
    Path("results").mkdir(exist_ok=True)
    detectnet(Path("results"))
    frames()
