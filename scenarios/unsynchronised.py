"""What do frequency and timing offsets cost the detectors that compare users?

python scenarios/unsynchronised.py
"""

from pathlib import Path

import matplotlib.pyplot as plt

import simulator as sim

scenario = sim.Scenario(snr_db=-16, receivers=sim.Receivers(frequency_offset_hz=1000))
DETECTORS = ["ig-dnn", "mme", "energy"]


def main(folder=Path("results"), trials=2000, detectors=DETECTORS):
    folder.mkdir(exist_ok=True)
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
    for ax, field, bounds in (
        (left, "frequency_offset_hz", [0, 100, 300, 1000, 3000]),
        (right, "timing_offset_samples", [0, 1, 2, 4, 8]),
    ):
        radios = [sim.Receivers(**{field: bound}) for bound in bounds]
        result = sim.sweep(scenario, receivers=radios, detector=detectors, trials=trials, seed=1)
        result = result.assign_coords(receivers=bounds).rename(receivers=field)
        print(result["pd"].to_pandas())
        sim.plot.curves(result, "pd", field, ax=ax)
    figure.savefig(folder / "unsynchronised.png")
    return result


if __name__ == "__main__":
    main()
