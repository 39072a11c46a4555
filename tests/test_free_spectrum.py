"""The grid, the holes, bands and channels, and what is made of them."""

import json

import numpy as np
import pandas
import pytest
from helpers import SMALL, normal, tolerance
from hypothesis import given, settings
from hypothesis import strategies as st
from test_emissions import LENGTH, SCENES, emission, noise, tone

import simulator as sim
from simulator import recordings

CENTER = 868e6
BOXES = [(20_480, 71_680, -0.24, -0.16), (102_400, 204_800, 0.06, 0.14)]


def capture(receivers=1, **labels):
    """At 1 MS/s, the channels at -200 and +100 kHz are busy for 25.6 and 48.8 % of the time."""
    iq = noise(receivers=receivers) + sum(emission(*box, 12) for box in BOXES)
    return recordings.from_array(iq, 1e6, CENTER, **labels)


def test_the_grid_has_rising_centres_in_real_units():
    grid = sim.scan(capture()).grid
    assert (grid.dims, grid.dtype, grid.shape) == (("time", "frequency"), bool, (195, 1024))
    assert grid.time.values == pytest.approx((np.arange(195) + 0.5) * 1024e-6)
    assert grid.frequency.values - CENTER == pytest.approx((np.arange(1024) - 511.5) * 1e6 / 1024)
    assert grid.sel(time=slice(0.021, 0.071), frequency=slice(867.762e6, 867.838e6)).all()
    assert grid.mean() == pytest.approx(0.08 * (0.256 + 0.488), rel=0.15)


def test_a_large_grid_is_coarsened_and_loses_nothing_busy():
    iq = np.tile(noise(), 5)
    iq[:, 500_000:500_400] += 10
    grid = sim.scan(iq, samples=16).grid
    assert 5e6 < grid.size <= 1e7
    assert grid.sizes["frequency"] >= 256
    assert grid.sel(time=slice(500_000, 500_400)).sel(frequency=0, method="nearest").all()


@settings(max_examples=5)
@given(st.integers(0, 999), st.floats(0, 0.3), st.integers(0, 40_000))
def test_the_holes_are_the_largest_free_rectangles_of_the_grid(seed, width, duration):
    rng = np.random.default_rng(seed)
    scan = sim.scan(SCENES["scene"](rng, normal(rng, 2**17))[0], samples=1024)
    busy = np.pad(scan.grid.values, 1, constant_values=True)
    holes = scan.free(width, duration)
    assert list(holes) == list(scan.emissions)
    rows = holes[["start", "stop"]].to_numpy() // 1024 + 1
    columns = np.rint((holes[["low_hz", "high_hz"]].to_numpy() + 0.5) * 1024).astype(int) + 1
    covered = np.zeros_like(busy)
    for (start, stop), (low, high) in zip(rows, columns, strict=True):
        assert not busy[start:stop, low:high].any()
        assert busy[[start - 1, stop], low:high].any(axis=1).all()
        assert busy[start:stop, [low - 1, high]].any(axis=0).all()
        covered[start:stop, low:high] = True
    from scipy.ndimage import minimum_filter

    least = (max(-(-duration // 1024), 1), max(int(np.ceil(width * 1024)), 1))
    assert covered[minimum_filter(~busy, least, mode="constant")].all()
    assert (holes["stop"] - holes["start"] >= duration).all()
    assert (holes["high_hz"] - holes["low_hz"] >= width - 1e-6).all()


@pytest.mark.parametrize("detector", [None, "energy", "mme", "subband"])
def test_one_band_alone(detector):
    recording = capture(receivers=2)
    busy = sim.scan(recording, 1024, detector=detector, band_hz=(867.7e6, 867.9e6))
    assert busy.decision[20:70].all()
    assert busy.decision[72:].mean() < 0.01 + tolerance(0.01, 120, 100)
    assert len(busy.emissions) == 1
    assert 867.7e6 < busy.grid.frequency.min() < busy.grid.frequency.max() < 867.9e6
    assert busy.grid.sizes["frequency"] >= 256


@pytest.mark.parametrize("detector", [None, "energy", "model"])
def test_each_channel_s_occupancy_and_duty_cycle(detector):
    if detector == "model":
        detector = sim.train(SMALL, users=2, samples=100, detector="mme")
    channels = sim.scan(capture(2), channel_hz=100e3, detector=detector).channels
    truth = np.array([0, 0, 0.256, 0, 0, 0.488, 0, 0, 0])
    assert channels["center_hz"].tolist() == (CENTER + 100e3 * np.arange(-4, 5)).tolist()
    assert channels["duty_cycle"].values == pytest.approx(truth, abs=0.015)
    assert set(channels["decided_by"]) == {"detector" if detector else "emissions"}
    assert channels["occupancy"].values == pytest.approx(truth, abs=0.01 + tolerance(0.01, 195, 75))


def test_channels_start_at_the_band_s_edge():
    channels = sim.scan(capture(), band_hz=(867.76e6, 867.93e6), channel_hz=80e3).channels
    assert channels["low_hz"].tolist() == [867.76e6, 867.84e6]
    assert channels["occupancy"].values == pytest.approx([0.256, 0], abs=0.02)


def test_channels_become_a_scenario_s_traffic():
    traffic = sim.scan(capture(), channel_hz=100e3).traffic()
    assert [len(replay.busy_s) for replay in traffic] == [0, 0, 1, 0, 0, 1, 0, 0, 0]
    assert traffic[2].busy_s[0] == pytest.approx((0.02048, 0.07168), abs=0.0011)
    scenario = SMALL.replace(traffic=traffic, frame_s=1e-3, policy=sim.access.Fixed(2))
    run = sim.simulate(scenario, traffic[2].duration_s)
    assert run.trace["busy"].mean() == pytest.approx(0.256, abs=0.02)


def test_a_recorded_signal_takes_one_band():
    iq = tone(0, LENGTH, 0.21, 1) + tone(0, LENGTH, -0.3, 30) + 5
    recording = recordings.from_array(iq, 1e6, CENTER)
    signal = sim.signals.Recorded(recording, band_hz=(868.15e6, 868.25e6))
    drawn = sim.sample(SMALL.replace(signal=signal, snr_db=60, sample_rate_hz=200e3))[0, 0]
    spectrum = abs(np.fft.fft(drawn)) ** 2
    assert spectrum[round(400 * 10e3 / 200e3)] > 0.999 * spectrum.sum()
    with pytest.raises(ValueError, match=r"band_hz: .*covers 867,500,000 to 868,500,000 Hz"):
        sim.signals.Recorded(recording, band_hz=(0, 1e5))
    with pytest.raises(ValueError, match="set sample_rate_hz to 100000 or less"):
        SMALL.replace(noise=sim.noise.Recorded(recording, band_hz=(868.15e6, 868.25e6)))


def test_scores_use_the_labels_frequencies():
    spans = [box[:2] for box in BOXES]
    right = CENTER + 1e6 * np.array([box[2:] for box in BOXES])
    found = sim.scan(capture(labels=spans, label_bands_hz=right)).metrics
    assert (found["bursts_found"], found["pd"]) == (2, 1)
    swapped = sim.scan(capture(labels=spans, label_bands_hz=right[::-1])).metrics
    assert (swapped["bursts"], swapped["bursts_found"], swapped["pd"]) == (2, 0, 0)
    one = sim.scan(capture(labels=spans, label_bands_hz=right), band_hz=(868e6, 868.3e6)).metrics
    assert (one["bursts"], one["bursts_found"], one["pd"]) == (1, 1, 1)


def test_findings_save_with_their_frequencies(tmp_path):
    import sigmf

    scan = sim.scan(recordings.write(tmp_path / "capture", capture()))
    scan.save(tmp_path / "found.csv")
    table = pandas.read_csv(tmp_path / "found.csv").query("status == 'emission'")
    columns = list(scan.emissions)[:-1]
    assert table[columns].to_numpy() == pytest.approx(scan.emissions[columns].to_numpy())
    scan.save(tmp_path / "found.sigmf-meta")
    saved = sigmf.fromfile(tmp_path / "found.sigmf-meta")
    saved.validate()
    edges = [
        (note["core:freq_lower_edge"], note["core:freq_upper_edge"])
        for note in saved.get_annotations()
        if note["core:label"] == "emission"
    ]
    assert np.array(edges) - CENTER == pytest.approx(1e6 * np.array(BOXES)[:, 2:], abs=2e3)


def in_two_captures(folder, **second):
    meta = recordings.write(
        folder / "two",
        recordings.from_array(noise() + tone(130_000, 160_000, 0.125, 3), 1e6, 100e6),
    )
    described = json.loads(meta.read_text())
    described["captures"].append({f"core:{key}": value for key, value in second.items()})
    meta.write_text(json.dumps(described))
    return meta


def test_a_capture_that_retunes(tmp_path):
    meta = in_two_captures(tmp_path, sample_start=100_000, frequency=900e6)
    scan = sim.scan(meta, channel_hz=250e3)
    (found,) = scan.emissions.itertuples()
    assert found.low_hz < 900.125e6 < found.high_hz
    assert found.start == pytest.approx(130_000, abs=100)
    early = scan.grid.sel(time=slice(0, 0.099))
    assert early.sel(frequency=slice(800e6, None)).all()
    assert not early.sel(frequency=slice(None, 200e6)).any()
    assert scan.channels["undecided"].values == pytest.approx([0.5] * 6)
    assert sim.scan(meta, band_hz=(899.8e6, 900.2e6)).trace.time[0] == pytest.approx(0.1)
    assert len(sim.plot.spectrogram(scan).images) == 2


def test_no_hole_runs_across_a_gap(tmp_path):
    meta = in_two_captures(tmp_path, sample_start=100_000, frequency=100e6, global_index=10**7)
    scan = sim.scan(meta)
    assert scan.emissions["start_s"].item() == pytest.approx(10.03, abs=1e-4)
    assert not any(hole.start < 100_000 < hole.stop for hole in scan.holes)
    assert scan.free().query("start < 100_000 < stop").empty
    with pytest.raises(ValueError, match="has gaps"):
        scan.traffic()


def power_log(folder, looks, sweeps):
    """Ten hops that droop, with a DC spike each, a station, and a burst in the middle third."""
    place = np.tile(np.arange(64), 10)
    power = np.ones((sweeps, 640)) + 3 * (place == 32)
    power[:, 100:120] += 30
    power[sweeps // 3 : 2 * sweeps // 3, 400:408] += 30
    power *= np.random.default_rng(0).gamma(looks, 1 / looks, power.shape)
    levels = 10 * np.log10(power) - 5 * (place / 32 - 1) ** 4 + np.linspace(-60, -56, 640)
    lines = [
        f"2024-01-02, 10:00:{sweep:02d}, {100 + hop}000000, {101 + hop}000000, 15625, 9, "
        + ", ".join(f"{level:.2f}" for level in levels[sweep, 64 * hop : 64 * hop + 64])
        for sweep in range(sweeps)
        for hop in range(10)
    ]
    (folder / "log.csv").write_text("\n".join(lines) + "\n")
    return folder / "log.csv"


@pytest.mark.parametrize(("looks", "sweeps"), [(1, 60), (100, 60), (100, 3)])
def test_a_power_log_keeps_its_bins_and_sweeps(tmp_path, looks, sweeps):
    scan = sim.scan(power_log(tmp_path, looks, sweeps), channel_hz=1e6)
    assert scan.grid.shape == (sweeps, 640)
    found = scan.emissions.query("kind == 'emission'")
    truth = [[0, sweeps, 101.5625, 101.875], [sweeps / 3, 2 * sweeps / 3, 106.25, 106.375]]
    edges = found[["start_s", "stop_s", "low_hz", "high_hz"]].to_numpy() / [1, 1, 1e6, 1e6]
    assert edges == pytest.approx(np.array(truth), abs=0.02)
    assert scan.channels["occupancy"].values == pytest.approx([0, 1, 0, 0, 0, 0, 1 / 3, 0, 0, 0])
    assert sim.scan(scan.recording, band_hz=(105e6, 108e6)).occupancy == pytest.approx(1 / 3)
    assert sim.plot.spectrogram(scan).get_ylabel() == "Frequency (MHz)"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"band_hz": (2e5, 1e5)}, "band_hz: must be .low, high."),
        ({"band_hz": (0, 1e5)}, "band_hz: .*does not lie within"),
        ({"band_hz": (868e6, 868.001e6), "samples": 256}, "samples: .*so narrow a band"),
        ({"channel_hz": 2e6}, "channel_hz: 0 channels"),
        ({"channel_hz": 1}, "channel_hz: 1 is narrower"),
        ({"noise": 10 * noise()}, "noise: it lies 20 dB above"),
        ({"noise": np.ones(LENGTH)}, "noise: .*both real or both complex"),
    ],
)
def test_refusals_name_the_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        sim.scan(capture(), **settings)


def test_a_power_log_has_no_samples_for_a_detector(tmp_path):
    log = power_log(tmp_path, 10, 3)
    with pytest.raises(ValueError, match=r"detector: log\.csv is a power log"):
        sim.scan(log, detector="mme")
    with pytest.raises(ValueError, match=r"findings as \.csv"):
        sim.scan(log).save(tmp_path / "found.sigmf-meta")


def test_a_log_s_pause_is_not_observed_and_a_raster_is_not_droop():
    levels = np.random.default_rng(0).normal(-60, 0.3, (20, 5, 200)).astype(np.float32)
    levels[8:10, :, 50:70] += 20
    edges = 100e6 + 1e4 * np.arange(1001)
    time_s = 10.0 * np.arange(20) + 7000 * (np.arange(20) >= 10)
    places = np.tile(np.arange(200), 5)
    log = recordings.PowerLog(levels.reshape(20, -1), edges[:-1], edges[1:], time_s, (), places)
    scan = sim.scan(log)
    assert scan.emissions[["start_s", "stop_s"]].values.tolist() == [[80, 100]] * 5
    assert scan.free().query("start_s < 3000 < stop_s").empty
    assert sim.scan(log[8:10]).emissions["snr_db"].values == pytest.approx([20] * 5, abs=0.5)
