"""Print how fast `scan` is on one thread, and how much memory it takes.

    python benchmarks/scans.py [GIGABYTES]

Each scan runs in a fresh process, on a temporary file of cu8. The largest has 4 GB by default.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scaling import fresh, peak_mb, seconds
from scenes import SAMPLES, made_noise, scene
from threadpoolctl import threadpool_limits

import simulator as sim
from simulator.core.display import markdown_table

PIECES = 8


def idle(rng, noise):
    return noise


def sparse(rng, noise):
    return scene(rng, noise, (0, 25), most=3)[0]


def crowded(rng, noise):
    return scene(rng, noise, (0, 25))[0]


def packets(rng, noise):
    is_on = np.arange(SAMPLES) % 8192 < 4096
    return noise + 5 * is_on * sim.signals.OFDM().samples(rng, 1, SAMPLES)[0]


def write(path, content, gigabytes):
    rng = np.random.default_rng(4)
    noise = made_noise(rng, PIECES * SAMPLES).reshape(PIECES, -1)
    iq = np.concatenate([content(rng, piece) for piece in noise]).astype(np.complex64)
    values = np.clip(np.rint(4 * iq.view(np.float32) + 127.5), 0, 255).astype(np.uint8)
    with path.open("wb") as file:
        for _ in range(round(gigabytes * 1e9 / len(values))):
            values.tofile(file)


def measure(path, **settings):
    recording = sim.recordings.read(path, sample_rate_hz=2.4e6)
    found = []
    with threadpool_limits(1):
        sim.scan(recording[: 8 * SAMPLES], **settings)  # loads the kernels
        took_s = seconds(lambda: found.append(sim.scan(recording, **settings)))
    found[0].grid.mean()
    emissions = found[0].metrics["emissions"]
    return [emissions, f"{len(recording) / took_s / 1e6:.0f}", f"{peak_mb():.0f}"]


def main(gigabytes=4.0):
    band = {"band_hz": (100e3, 400e3)}
    channels = {"channel_hz": 25e3}
    cases = [
        ("an idle receiver", idle, 0.4, {}),
        ("1 to 3 emissions in each half million samples", sparse, 0.4, {}),
        ("the same", sparse, gigabytes, {}),
        ("the same, one band", sparse, 0.4, band),
        ("the same, 95 channels", sparse, 0.4, channels),
        (
            "the same, 95 channels by a named detector",
            sparse,
            0.4,
            channels | {"detector": "energy"},
        ),
        ("1 to 20 emissions in each half million samples", crowded, 0.4, {}),
        ("a packet in each 8,192 samples", packets, 0.4, {}),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "capture.cu8")
        for name, content, size, settings in cases:
            fresh(write, path, content, size)
            rows.append([name, f"{size:g}", *fresh(measure, path, **settings)])
    print(markdown_table(["Capture", "GB", "Emissions", "MS/s", "Peak MB"], rows))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
