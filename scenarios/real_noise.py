"""What does real noise cost each detector, against Gaussian noise of the same power?

python scenarios/real_noise.py SIGNAL_FILE IDLE_FILE
"""

import sys
from pathlib import Path

import simulator as sim
from simulator.core.display import markdown_table

DETECTORS = ["ig-dnn", "cyclic-adaboost", "mme", "energy", "subband"]


def main(signal_file, idle_file, detectors=DETECTORS, trials=4000, folder=Path("results")):
    folder.mkdir(exist_ok=True)
    idle = sim.recordings.read(idle_file)
    # Two users and short windows, so that a short capture still holds some independent decisions.
    scenario = sim.Scenario(
        users=2, samples=500, snr_db=-8, signal=signal_file, sample_rate_hz=idle.sample_rate_hz
    )
    result = sim.sweep(
        scenario, detector=detectors, noise=[idle, "gaussian"], trials=trials, seed=1
    )

    def cell(point, name):
        return f"{point[name]:.2f} ({point[f'{name}_low']:.2f} to {point[f'{name}_high']:.2f})"

    rows = [
        [
            name,
            *(
                cell(result.sel(detector=name).isel(noise=n), rate)
                for n in (0, 1)
                for rate in ("pd", "pfa")
            ),
        ]
        for name in result["detector"].values.tolist()
    ]
    print(markdown_table(["Detector", "Pd, real noise", "Pfa", "Pd, Gaussian noise", "Pfa"], rows))
    print(
        result[["independent_busy", "independent_idle"]].isel(detector=0, drop=True).to_dataframe()
    )
    named = result.assign_coords(noise=["recorded noise", "Gaussian noise"])
    ax = sim.plot.curves(named, "pd", "detector")
    ax.legend(loc="lower right")
    ax.figure.savefig(folder / "real_noise.png")
    return result


if __name__ == "__main__":
    main(*sys.argv[1:3])
