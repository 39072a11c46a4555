"""How well `scan` finds emissions in simulated scenes, beside a plain threshold.

Usage: python benchmarks/scenes.py [IDLE_RECORDING ...]

The noise is that of the recordings given, or else a made one that tilts, flickers and has spurs.
"""

import sys
from itertools import product

import numpy as np
from scipy import ndimage, signal

import simulator as sim
from simulator.core.display import markdown_table

SAMPLES = 2**19
LEAST_CELLS = 2000
MATCH = 0.5
PLAIN_SETTINGS = list(
    product([128, 256, 512, 1024], [4, 8, 16, 32, 64], [1, 1.5, 2, 3, 4.5, 6, 10], [1, 8])
)
"""Bins, spectra in an average, the threshold in dB over the median, and the least cells."""


def made_noise(rng, samples):
    """A floor that tilts and falls at the edges, with a flickering gain, DC and spurs."""
    white = rng.normal(size=2 * samples).view(complex)
    time, frequency = np.arange(samples), np.fft.fftfreq(samples)
    white *= 1 + 0.3 * np.sin(time / 173) * np.sin(time / 1500)
    shape_db = rng.uniform(-3, 3) * frequency - 4 * (2 * frequency) ** 8
    noise = np.fft.ifft(np.fft.fft(white) * 10 ** (shape_db / 20))
    for spur in rng.uniform(-0.5, 0.5, 3):
        noise += 0.07 * np.exp(2j * np.pi * spur * time)
    return noise + 0.3


def places(rng, count, samples):
    """Boxes (start, stop, low, high) in samples and cycles per sample, which do not overlap."""
    boxes = []
    for _ in range(100 * count):
        width = np.exp(rng.uniform(np.log(max(0.005, LEAST_CELLS / samples)), np.log(0.5)))
        length = np.exp(rng.uniform(np.log(LEAST_CELLS / width), np.log(1.2 * samples)))
        length = min(int(length), samples)
        start, low = rng.integers(samples - length + 1), rng.uniform(-0.5, 0.5 - width)
        box = (start, start + length, low, low + width)
        if len(boxes) < count and not (boxes and overlaps([box], boxes).any()):
            boxes.append(box)
    return np.array(boxes)


def waveform(rng, samples, width):
    """Band-limited noise, shaped QPSK or OFDM, of power 1 and about this width."""
    kind = rng.integers(3)
    frequency = np.fft.fftfreq(samples)
    if kind == 0:
        spectrum = rng.normal(size=2 * samples).view(complex) * (abs(frequency) <= width / 2)
    else:
        count = round(samples * width * (1 / 1.2 if kind == 1 else 64 / 52))
        symbols = 1j ** rng.integers(4, size=count + 80)
        if kind == 2:
            carriers = np.resize(symbols, (count // 80 + 1, 64)) * (abs(np.fft.fftfreq(64)) < 0.41)
            symbols = np.fft.ifft(carriers)[:, np.r_[48:64, :64]].ravel()
        index = np.rint(frequency * samples).astype(int)
        edge = np.clip((abs(index) / count - 0.325) / 0.35, 0, 1)
        shape = np.cos(np.pi / 2 * edge) if kind == 1 else abs(index) < count / 2
        spectrum = np.fft.fft(symbols[:count])[index % count] * shape
    wave = np.fft.ifft(spectrum)
    return wave / np.sqrt(np.mean(abs(wave) ** 2))


def scene(rng, noise, snr_db=(0, 40), most=20):
    """Samples, and their emissions. An SNR is against the noise in the emission's own band."""
    frequency, density = signal.welch(noise, nperseg=256, return_onesided=False)
    density = ndimage.median_filter(np.fft.fftshift(density), 9)
    iq = noise.astype(complex)
    boxes = places(rng, rng.integers(1, most + 1), len(noise))
    for start, stop, low, high in boxes:
        span = np.arange(int(start), int(stop))
        floor = np.interp(np.linspace(low, high, 20), np.fft.fftshift(frequency), density).mean()
        power = 10 ** (rng.uniform(*snr_db) / 10) * floor * (high - low)
        carrier = np.exp(1j * np.pi * (low + high) * span)
        iq[span] += np.sqrt(power) * waveform(rng, len(span), high - low) * carrier
    return iq.astype(np.complex64), boxes


def overlaps(first, second):
    """The intersection over union of each pair of boxes."""
    a, b = np.reshape(first, (-1, 1, 4)), np.reshape(second, (1, -1, 4))
    sides = np.minimum(a, b)[..., 1::2] - np.maximum(a, b)[..., ::2]
    shared = sides.clip(0).prod(axis=-1)
    areas = [(box[..., 1::2] - box[..., ::2]).prod(axis=-1) for box in (a, b)]
    return shared / (areas[0] + areas[1] - shared)


def counts(truth, found, is_line=False):
    """(matched, true, found). A steady line is listed as maybe the receiver's, and so not false."""
    matches = overlaps(truth, found) >= MATCH
    claims = matches.any(axis=0) | ~np.asarray(is_line)
    return np.array([matches.any(axis=1).sum(), len(truth), claims.sum()])


def scanned(iq, truth):
    found = sim.scan(iq).emissions
    boxes = found[["start", "stop", "low_hz", "high_hz"]].to_numpy(float)
    return counts(truth, boxes, found["kind"] == "steady line")


def plain(iq, truth):
    """The counts of each setting of a threshold on one averaged spectrogram."""
    results, spectra = [], {}
    for bins, averaged, threshold_db, least in PLAIN_SETTINGS:
        if bins not in spectra:
            frames = iq[: len(iq) // bins * bins].reshape(-1, bins) * np.hanning(bins)
            spectra[bins] = np.fft.fftshift(abs(np.fft.fft(frames)) ** 2, axes=1)
        rows = len(spectra[bins]) // averaged
        cells = spectra[bins][: rows * averaged].reshape(rows, averaged, bins).mean(axis=1)
        above = cells > np.median(cells) * 10 ** (threshold_db / 10)
        pieces = ndimage.label(above)[0]
        large = np.flatnonzero(np.bincount(pieces.ravel())[1:] >= least)
        slices = ndimage.find_objects(pieces)
        edges = [(t.start, t.stop, f.start, f.stop) for t, f in (slices[i] for i in large)]
        boxes = np.reshape(edges, (-1, 4)) * np.repeat([bins * averaged, 1 / bins], 2)
        results.append(counts(truth, boxes - np.repeat([0, 0.5 + 0.5 / bins], 2)))
    return np.array(results)


def noises(rng, recordings):
    """Each scene's noise, for ever: the recordings in turn, from a random sample on."""
    while not recordings:
        yield made_noise(rng, SAMPLES)
    while True:
        for iq in recordings:
            yield np.roll(iq, rng.integers(len(iq)))[:SAMPLES]


def measured(finders, recordings, scenes, seed, **settings):
    """For each finder, the shares (found, real), at the setting whose smaller share is largest."""
    rng = np.random.default_rng(seed)
    source = noises(rng, recordings)
    totals = [0] * len(finders)
    for _ in range(scenes):
        iq, truth = scene(rng, next(source), **settings)
        totals = [total + finder(iq, truth) for total, finder in zip(totals, finders, strict=True)]
    shares = [x[:, :1] / np.maximum(x[:, 1:], 1) for x in map(np.atleast_2d, totals)]
    return [share[share.min(axis=1).argmax()] for share in shares]


def main(paths, scenes=200, seed=314):
    recordings = [sim.recordings.read(path).iq[0] for path in paths]
    rows = []
    for snr_db in [(0, 40), *((level, level) for level in (-3, 0, 3, 10, 20))]:
        count = scenes if snr_db[0] < snr_db[1] else scenes // 5
        shares = measured([scanned, plain], recordings, count, seed, snr_db=snr_db)
        name = " to ".join(map(str, dict.fromkeys(snr_db)))
        rows.append([name, *(f"{100 * share:.1f}" for share in np.ravel(shares))])
    headings = ["SNR, dB", "`scan` finds, %", "real, %", "A threshold finds, %", "real, %"]
    print(markdown_table(headings, rows))


if __name__ == "__main__":
    main(sys.argv[1:])
