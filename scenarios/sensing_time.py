"""How long should a user sense? Longer means fewer false alarms, and less time to transmit.

python scenarios/sensing_time.py
"""

from pathlib import Path

import simulator as sim
from simulator import theory, traffic

scenario = sim.Scenario(
    users=1,
    snr_db=-20,
    samples=85_000,
    sample_rate_hz=6e6,
    frame_s=0.1,
    pd=0.9,
    detector="energy",
    signal="pilot",
    traffic=traffic.OnOff(mean_busy_s=200, mean_idle_s=800),
)
RADIO = {"snr_db": -20, "sample_rate_hz": 6e6, "frame_s": 0.1}


def main(folder=Path("results")):
    folder.mkdir(exist_ok=True)
    result = sim.sweep(scenario, samples=range(25_000, 200_000, 15_000), duration_s=20_000, seed=1)
    best_ms = result["hole_utilization"].idxmax().item() / 6e3
    print(
        f"best: {best_ms:.1f} ms; closed form: {1e3 * theory.best_sensing_time_s(**RADIO):.2f} ms"
    )
    exact = {"closed form": lambda samples: theory.sensing_throughput(samples / 6e6, **RADIO)}
    figure = sim.plot.curves(result, "hole_utilization", "samples", theory=exact).figure
    figure.savefig(folder / "sensing_time.png")
    return result


if __name__ == "__main__":
    main()
