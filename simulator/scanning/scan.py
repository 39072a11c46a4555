"""`scan`: say which spectrum of a recording is free, and when."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from simulator.core.validation import Count, Index, Positive, Rate, checked, naming
from simulator.detectors import Model
from simulator.recordings import PowerLog, Recording, bands, read, read_samples
from simulator.scanning import channels, deciding, logs
from simulator.scanning.blocks import count_blocks
from simulator.scanning.deciding import Settings
from simulator.scanning.findings import Scan
from simulator.scanning.learning import DEFAULT_SAMPLES
from simulator.scanning.parts import Part
from simulator.scanning.search.emissions import search
from simulator.scanning.search.spectrograms import Spectrogram
from simulator.scenario.fields import to_detector

_BINS = 1024
_LEAST_BINS = 64
_MOST_BINS = 2**15
_BINS_IN_BAND = 8
_LEAST_WINDOWS = 16
_ENOUGH_WINDOWS = 256
_BAND_SAMPLES = 32
_DETECTOR_SAMPLES = 256
_ENOUGH_BLOCKS = 256


def scan(
    recording: Any,
    samples: int | None = None,
    pfa: float = 0.01,
    detector: Any = None,
    noise: Any = None,
    seed: int = 0,
    *,
    band_hz: tuple[float, float] | None = None,
    channel_hz: float | None = None,
) -> Scan:
    """Find a recording's emissions in time and frequency, and decide on each of its blocks.

    Args:
        recording: A `Recording`, a power log, a path, or a list of them as cooperating users.
        samples: The length of a block. By default that is a trained model's own, or else 1024,
            and more for a narrow band. A longer block also resolves frequency more finely.
        pfa: The share of idle blocks that may be called busy. A frozen model or a fixed threshold
            keeps its own.
        detector: Any detector, its name, or a trained model, to decide on the blocks alone. By
            default a block is busy if an emission touches it or its energy is high.
        noise: A stretch that is known to be quiet, of this file or of another made with the same
            gain. Without it the floor is taken from the recording's quietest times and frequencies.
        seed: Fixes the training of a learned detector.
        band_hz: The (low, high) frequencies to scan, absolute where the centre is known.
        channel_hz: The width of a channel, for `Scan.channels`. The channels start at the low
            edge of `band_hz` or of a log, and else are centred on multiples of their width.

    Example:
        >>> iq = np.random.default_rng(0).normal(size=400_000).view(complex)
        >>> iq[100_000:150_000] += np.exp(1j * np.arange(50_000))
        >>> found = scan(iq, samples=1000)
        >>> bool(found.decision[100:150].all()), found.emissions["low_hz"].round(2).tolist()
        (True, [0.16])
    """
    recording = read(recording)
    samples = checked("samples", samples, Count | None)
    band_hz = checked("band_hz", band_hz, bands.Band | None)
    channel_hz = checked("channel_hz", channel_hz, Positive | None)
    with naming("detector"):
        detector = None if detector is None else to_detector(detector)
    settings = Settings(detector, None, checked("pfa", pfa, Rate), checked("seed", seed, Index))
    with naming("noise"):
        noise = recording[noise] if isinstance(noise, slice) else noise
        noise = None if noise is None else read(noise)
    if isinstance(recording, PowerLog):
        if samples or (detector and detector.label != "energy"):
            name = "samples" if samples else "detector"
            raise ValueError(f"{name}: {recording.name} is a power log, with sweeps and no samples")
        return _scan_log(recording, settings, noise, band_hz, channel_hz)
    if noise is not None:
        settings = replace(settings, noise=_matching(read_samples(noise), recording))
    return _scan_samples(recording, samples, settings, band_hz, channel_hz)


def _scan_samples(
    recording: Recording,
    samples: int | None,
    settings: Settings,
    band_hz: tuple[float, float] | None,
    channel_hz: float | None,
) -> Scan:
    width_hz = channel_hz or (band_hz and band_hz[1] - band_hz[0])
    width = width_hz / (recording.sample_rate_hz or 1) if width_hz else 1
    name = "channel_hz" if channel_hz else "band_hz"
    if channel_hz and channel_hz > 1 and not recording.sample_rate_hz:
        raise ValueError(f"{name}: {recording.name} has no rate. Read it with sample_rate_hz=")
    if width * min(len(recording) / _LEAST_WINDOWS, _MOST_BINS) < 1 and width < 1 / _LEAST_BINS:
        raise ValueError(f"{name}: {width_hz:g} is narrower than {recording.name} can resolve")
    stretches = recording.parts
    if band_hz:
        stretches = [x for x in stretches if bands.holds(bands.recorded_band(x), band_hz)]
        bands.require_band((stretches or recording.parts)[0], band_hz)
    wanted = [band_hz or bands.recorded_band(stretch) for stretch in stretches]
    plan = channels.plan(wanted, channel_hz, is_aligned=bool(band_hz))
    longest = max(stretches, key=len)
    block = _block_length(len(longest), samples, settings, width, bool(channel_hz))
    count_blocks(longest, block)
    scanned = [(x, band) for x, band in zip(stretches, wanted, strict=True) if len(x) >= block]
    # Finer bins leave fewer windows to learn the floor from.
    finer = min(max(samples or 0, _BINS_IN_BAND / width), len(longest) / _ENOUGH_WINDOWS)
    bins = max(_BINS, finer, 1 / width)
    parts = [_searched(x, recording, band, block, bins, settings.noise) for x, band in scanned]
    # Many channels' false alarms would add up, so the band keeps the default way of deciding.
    for_band = replace(settings, detector=None) if channel_hz else settings
    verdicts = [
        deciding.band_verdicts(part, stretch, for_band)
        for part, (stretch, _) in zip(parts, scanned, strict=True)
    ]
    if for_band.detector and any(not x.model and x.decided.any() for x in verdicts):
        warnings.warn(
            f"detector: too few blocks are quiet to set the threshold of {for_band.detector.label}"
            ", so the emissions decided. Give a quiet recording as noise, or use shorter blocks",
            stacklevel=3,
        )
    parts = [
        deciding.with_unplaced(*pair, settings.pfa) for pair in zip(parts, verdicts, strict=True)
    ]
    use = channels.use(plan, parts, verdicts, settings) if channel_hz else None
    return Scan(recording, parts, verdicts, use, bool(settings.noise), not for_band.detector)


def _block_length(
    length: int, samples: int | None, settings: Settings, width: float, has_channels: bool
) -> int:
    """In the recording's samples, of which a band has the share `width`."""
    detector = settings.detector
    if isinstance(detector, Model) and samples in (None, detector.samples):
        return round(detector.samples / width)
    if samples:
        return samples
    block = DEFAULT_SAMPLES
    while block * width < _BAND_SAMPLES and (detector or not has_channels):
        block *= 2
    while detector and block * width < _DETECTOR_SAMPLES and length >= 2 * block * _ENOUGH_BLOCKS:
        block *= 2
    return block


def _searched(
    stretch: Recording,
    whole: Recording,
    band: tuple[float, float],
    block: int,
    least_bins: float,
    noise: Recording | None,
) -> Part:
    wanted = math.ceil(math.log2(least_bins))
    possible = int(math.log2(max(min(len(stretch), len(noise or stretch)) / _LEAST_WINDOWS, 1)))
    bins = int(np.clip(2 ** min(wanted, possible), _LEAST_BINS, _MOST_BINS))
    quiet = Spectrogram(noise, bins) if noise else None
    cells = Spectrogram(stretch, bins, quiet.gains if quiet else None)
    # A stretch of the same file cannot vouch for what never stops.
    is_vouched = noise is not None and not deciding.is_same_file(noise, stretch)
    offset = stretch.start - whole.start
    start_time = stretch.start_s - whole.start_s if whole.sample_rate_hz else offset
    found = search(cells, quiet, is_vouched)
    return Part(cells, found, band, block, len(stretch) // block, offset, start_time)


def _matching(noise: Recording, recording: Recording) -> Recording:
    if noise.channels != recording.channels:
        raise ValueError(
            f"noise: has {noise.channels} channels, and the recording {recording.channels}"
        )
    if len({noise.sample_rate_hz, recording.sample_rate_hz} - {None}) > 1:
        raise ValueError("noise: its sample rate differs from the recording's")
    if np.iscomplexobj(noise[:1].iq) != np.iscomplexobj(recording[:1].iq):
        raise ValueError("noise: its samples and the recording's must be both real or both complex")
    return noise


def _scan_log(
    log: PowerLog,
    settings: Settings,
    noise: Any,
    band_hz: tuple[float, float] | None,
    channel_hz: float | None,
) -> Scan:
    band = logs.searched_band(log, band_hz)
    plan = channels.plan([band], channel_hz, is_aligned=True)
    parts = logs.searched(log, band, noise)
    verdicts = [logs.verdicts(part) for part in parts]
    use = channels.use(plan, parts, verdicts, settings) if channel_hz else None
    return Scan(log, parts, verdicts, use, noise is not None, True)
