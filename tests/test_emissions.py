"""The search in time and frequency, on scenes whose truth is known."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import normal, tolerance

import simulator as sim
from simulator import recordings

SCENES = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "scenes.py"))
LENGTH = 200_000
TIME = np.arange(LENGTH)
EDGES = ["start", "stop", "low_hz", "high_hz"]


def noise(seed=0, receivers=1):
    return normal(np.random.default_rng(seed), receivers, LENGTH)


def emission(start, stop, low, high, snr_db, seed=1):
    """Noise within these samples and frequencies, at this SNR in its own band."""
    frequency = np.fft.fftfreq(LENGTH)
    spectrum = normal(np.random.default_rng(seed), LENGTH) * (low <= frequency) * (frequency < high)
    wave = np.fft.ifft(spectrum, norm="ortho")
    return 10 ** (snr_db / 20) * wave * (start <= TIME) * (stop > TIME)


def tone(start, stop, frequency, amplitude):
    return amplitude * np.exp(2j * np.pi * frequency * TIME) * (start <= TIME) * (stop > TIME)


def sent(scan):
    return scan.emissions.query("kind == 'emission'")


@pytest.mark.parametrize("snr_db", [0, 15, 40])
@pytest.mark.parametrize(
    "box",
    [(50_000, 58_000, -0.3, 0.2), (20_000, 170_000, 0.1, 0.12), (0, LENGTH, -0.1, 0.3)],
    ids=["short and wide", "long and narrow", "never stops"],
)
def test_one_transmission_is_one_emission_with_its_edges_and_snr(box, snr_db):
    (found,) = sim.scan(noise() + emission(*box, snr_db)).emissions.itertuples()
    assert SCENES["overlaps"]([box], [[getattr(found, name) for name in EDGES]]) > 0.85
    assert found.snr_db == pytest.approx(snr_db, abs=0.7)


@pytest.mark.parametrize("real_noise", [False, True])
def test_95_percent_are_found_and_real(real_noise, request):
    idle = []
    if real_noise:
        folder = request.getfixturevalue("captures")
        idle = [recordings.read(folder / "noise_only_868.95M_1600k.cu8").iq[0]]
    (shares,) = SCENES["measured"]([SCENES["scanned"]], idle, scenes=16, seed=7)
    assert (shares >= 0.95 - tolerance(0.95, 160) / 2).all()


def test_gaussian_noise_has_no_emission_and_holds_the_pfa():
    scans = [
        sim.scan(normal(np.random.default_rng(seed), 1_000_000), pfa=0.05) for seed in range(4)
    ]
    assert sum(len(scan.emissions) for scan in scans) == 0
    held_out = np.concatenate([scan.decision[scan.held_out] for scan in scans])
    assert held_out.mean() == pytest.approx(0.05, abs=tolerance(0.05, len(held_out), 2900))


def test_a_real_floor_is_idle_and_its_lines_are_not_free():
    scan = sim.scan(SCENES["made_noise"](np.random.default_rng(3), 400_000))
    assert set(scan.emissions["kind"]) == {"steady line"}
    assert scan.occupancy < 0.03
    assert scan.grid.sel(frequency=0, method="nearest").all()
    assert scan.grid.mean() < 0.03


def test_a_short_wide_burst_shows_across_a_long_narrow_carrier():
    iq = noise() + tone(10_000, 190_000, 0.1, 1) + emission(90_000, 90_256, -0.3, 0.3, 10)
    carrier, burst = sent(sim.scan(iq))[EDGES].to_numpy()
    assert carrier == pytest.approx([10_000, 190_000, 0.099, 0.101], rel=0.01)
    assert burst[:2] == pytest.approx([90_000, 90_256], abs=40)
    assert burst[2:] == pytest.approx([-0.3, 0.3], abs=0.05)


def test_a_pulse_far_shorter_than_a_window():
    (pulse,) = sim.scan(noise() + emission(70_000, 70_048, -0.5, 0.5, 8)).emissions.itertuples()
    assert (pulse.start, pulse.stop) == pytest.approx((70_000, 70_048), abs=32)


def keyed(rng, samples):
    return np.repeat(np.array([[1, 0, 0], [1, 1, 0]])[rng.integers(2, size=999)], 200)[:samples]


def shifted(rng, samples):
    return np.exp(0.1j * np.cumsum(np.repeat(rng.choice([-1, 1], 999), 2000)[:samples]))


def square_pulses(rng, samples):
    return sim.signals.SingleCarrier("qpsk", 8).samples(rng, 1, samples)[0]


def ofdm(rng, samples):
    return sim.signals.OFDM().samples(rng, 1, samples)[0]


@pytest.mark.parametrize("snr_db", [0, 15, 30])
@pytest.mark.parametrize("waveform", [keyed, shifted, square_pulses, ofdm])
def test_neither_fragments_nor_splatter_are_emissions(waveform, snr_db):
    iq = noise()
    iq[0, 60_000:100_000] += 10 ** (snr_db / 20) * waveform(np.random.default_rng(1), 40_000)
    (found,) = sim.scan(iq * tone(0, LENGTH, 0.17, 1)).emissions.itertuples()
    assert (found.start, found.stop) == pytest.approx((60_000, 100_000), abs=500)
    assert found.low_hz < 0.17 < found.high_hz


def test_a_reply_on_the_centre_after_a_strong_burst_is_busy():
    iq = noise() + tone(40_960, 51_200, 0.002, 230) + tone(51_200, 71_680, 0.002, 10)
    for detector in (None, "energy"):
        scan = sim.scan(iq, detector=detector, noise=slice(30_000))
        assert scan.decision[40:70].all()
        assert not any(hole.start < 71_680 and hole.stop > 40_960 for hole in scan.holes)


def test_a_burst_beside_a_stronger_carrier_that_fades():
    carrier = (1 + 0.3 * np.sin(TIME / 14_000)) * tone(0, LENGTH, -0.2, 30)
    scan = sim.scan(noise() + carrier + tone(102_400, 153_600, 0.2, 10))
    assert scan.emissions["kind"].tolist() == ["steady line", "emission"]
    assert scan.decision[100:150].all()
    assert np.delete(scan.decision, range(99, 151)).mean() <= 0.03
    assert scan.grid.sel(frequency=-0.2, method="nearest").all()


def test_packets_between_zeros():
    spans = [(20_000, 60_000), (65_000, 105_000), (110_000, 150_000)]
    on = sum(abs(tone(*span, 0, 1)) for span in spans)
    scan = sim.scan(on * (noise() + tone(0, LENGTH, 0.03, 300)))
    assert scan.emissions[["start", "stop"]].to_numpy() == pytest.approx(np.array(spans), abs=100)
    assert not scan.holes


def test_several_emissions_and_no_quiet_block():
    iq = noise() + emission(0, 120_000, -0.3, -0.2, 10) + emission(90_000, LENGTH, 0.1, 0.3, 10)
    scan = sim.scan(iq)
    assert (len(scan.emissions), scan.occupancy, scan.model) == (2, 1, None)
    assert scan.band_occupancy == pytest.approx(0.6 * 0.1 + 0.55 * 0.2, abs=0.005)
    with pytest.warns(UserWarning, match="so the emissions decided"):
        assert sim.scan(iq, detector="crest-factor").metrics["decided_by"] == "emissions"


@pytest.mark.parametrize("detector", [None, "energy", "subband"])
@pytest.mark.parametrize(
    ("signal", "sign"),
    [
        (sim.signals.OFDM(used=64, oversampling=1), "subcarriers"),
        (sim.signals.SingleCarrier("qpsk", 1), "steadier envelope"),
    ],
)
def test_a_signal_that_fills_the_band_cannot_be_told_from_the_floor(signal, sign, detector):
    iq = noise() + 5 * signal.samples(np.random.default_rng(1), 1, LENGTH)
    scan = sim.scan(iq, detector=detector)
    assert np.isnan(scan.occupancy)
    assert sign in scan.reason
    assert "cannot tell" in repr(scan)
    assert scan.grid.all()
    assert not scan.holes
    assert scan.free().empty
    assert sim.scan(iq, noise=noise(2)).occupancy == 1


def test_a_named_detector_gets_no_help_from_the_emissions():
    blind = sim.detectors.Custom(lambda iq: np.angle(iq[:, 0, 0]))
    scan = sim.scan(noise() + emission(50_000, 150_000, 0, 0.2, 20), 256, 0.1, blind)
    assert scan.decision[200:580].mean() == pytest.approx(0.1, abs=tolerance(0.1, 380, 290))
    assert not any(hole.start < 150_000 and hole.stop > 50_000 for hole in scan.holes)


def test_receivers_cooperate_at_any_gain():
    box = (50_000, 56_000, 0.1, 0.13)
    iq = noise(receivers=8) + emission(*box, -4.5) * np.exp(1j * np.arange(8))[:, None]
    assert sim.scan(iq[0]).emissions.empty
    together = sim.scan(iq * np.geomspace(1e-4, 1e3, 8)[:, None]).emissions[EDGES]
    assert SCENES["overlaps"]([box], together.to_numpy()).item() > 0.5


def test_real_samples_have_only_positive_frequencies():
    scan = sim.scan((noise() + emission(50_000, 90_000, 0.1, 0.2, 15)).real)
    assert scan.emissions[["low_hz", "high_hz"]].to_numpy() == pytest.approx(
        np.array([[0.1, 0.2]]), abs=0.003
    )
    assert 0 < scan.grid.frequency[0] < scan.grid.frequency[-1] < 0.5


def test_an_emission_is_whole_across_the_segments_of_a_long_recording():
    iq = np.tile(noise() + emission(0, LENGTH, 0.2, 0.25, 5), 13)
    iq[:, 1_200_000:1_400_000] += emission(0, LENGTH, -0.3, -0.1, 3)
    steady, burst = sim.scan(iq).emissions[["start", "stop"]].to_numpy()
    assert steady.tolist() == [0, 2_600_000]
    assert burst == pytest.approx([1_200_000, 1_400_000], abs=500)


@pytest.mark.parametrize("span", [(0, LENGTH), (50_000, 150_000)])
@pytest.mark.parametrize("levels_db", [(20, 6, 20), (25, 8, 25), (30, 10, -99)])
def test_a_weak_channel_beside_strong_ones_is_not_their_splatter(span, levels_db):
    bands = [(0.1 + 0.025 * index, 0.12 + 0.025 * index) for index in range(3)]
    iq = noise() + sum(
        emission(*span, *band, level_db) for band, level_db in zip(bands, levels_db, strict=True)
    )
    found = sim.scan(iq).emissions.query("low_hz < 0.135 < high_hz")
    assert found["snr_db"].item() == pytest.approx(levels_db[1], abs=1.5)


@pytest.mark.parametrize("span", [(0, LENGTH), (50_000, 150_000)])
@pytest.mark.parametrize("is_sent", [True, False])
@pytest.mark.parametrize(("strong_db", "width"), [(40, 0.02375), (50, 0.02)])
def test_a_channel_between_far_stronger_ones_is_free_only_if_idle(span, is_sent, strong_db, width):
    iq = noise()
    for seed, low in enumerate([0.088, 0.138], 2):
        iq += emission(*span, low, low + width, strong_db, seed)
    iq += is_sent * emission(*span, 0.113, 0.113 + width, 6)
    grid = sim.scan(iq).grid.sel(time=slice(60_000, 140_000), frequency=slice(0.12, 0.128))
    assert (grid == is_sent).all()


def test_a_short_reply_is_not_the_packet_s_splatter():
    iq = (
        noise()
        + emission(50_000, 70_000, -0.01, 0.01, 40)
        + emission(70_500, 72_500, -0.01, 0.01, 12)
    )
    assert sim.scan(iq).grid.sel(time=71_500, frequency=0, method="nearest")


def test_packets_on_two_channels_leave_those_between_them_free():
    scan = sim.scan(noise() + tone(50_000, 70_000, 0.1, 1) + tone(70_000, 90_000, 0.18, 1))
    assert not scan.grid.sel(frequency=slice(0.11, 0.17)).any()


def test_a_signal_that_only_the_blocks_energy_shows_is_not_free():
    scan = sim.scan(noise() + emission(80_000, 120_000, -0.5, 0.5, -7), samples=4096)
    assert scan.emissions.empty
    assert scan.grid.sel(time=slice(85_000, 115_000)).all()
