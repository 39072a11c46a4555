"""What would a secondary network get out of the spectrum in a real capture?

Usage: python scenarios/capture_to_network.py CAPTURE CHANNEL_HZ [LOW_HZ HIGH_HZ]
"""

import sys
from pathlib import Path

import simulator as sim

SAMPLES = 32
FRAMES = 5000


def main(capture, channel_hz, band_hz=None, folder=Path("results")):
    folder.mkdir(exist_ok=True)
    recording = sim.recordings.read(capture)
    scan = sim.scan(recording, channel_hz=channel_hz, band_hz=band_hz)
    traffic = scan.traffic()
    print(scan.channels[["center_hz", "occupancy", "duty_cycle"]].to_string(index=False))
    sent = scan.emissions.query("kind == 'emission'")
    signal = "ofdm"
    if len(sent) and isinstance(recording, sim.recordings.Recording):
        # The primaries send the longest emission's own waveform.
        longest = sent.loc[(sent["stop"] - sent["start"]).idxmax()]
        stretch = recording[int(longest["start"]) : int(longest["stop"])]
        signal = sim.signals.Recorded(stretch, band_hz=(longest["low_hz"], longest["high_hz"]))
    scenario = sim.Scenario(
        samples=SAMPLES,
        sample_rate_hz=channel_hz,
        frame_s=max(10 * SAMPLES / channel_hz, traffic[0].duration_s / FRAMES),
        snr_db=0,
        detector="energy",
        signal=signal,
        traffic=traffic,
    )
    policies = ["round-robin", "bandit", "myopic"] if len(traffic) > 1 else ["fixed"]
    result = sim.sweep(scenario, policy=policies, duration_s=FRAMES * scenario.frame_s, seed=1)
    shown = result[["throughput", "hole_utilization", "interference"]]
    print(shown.to_dataframe().round(3).to_string())
    print("Throughput is the share of time in which the network sends, on one channel at a time.")
    sim.plot.spectrogram(scan).figure.savefig(folder / "capture_to_network.png", dpi=130)
    return result


if __name__ == "__main__":
    if len(sys.argv) not in (3, 5):
        sys.exit(__doc__)
    try:
        main(sys.argv[1], float(sys.argv[2]), tuple(map(float, sys.argv[3:])) or None)
    except ValueError as refusal:
        sys.exit(str(refusal))
