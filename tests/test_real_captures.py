"""Scans of other people's captures. Except for the NB-IoT ones, the labels are model-labelled."""

import numpy as np
import pytest

import simulator as sim
from simulator import recordings


def sent(scan):
    return scan.emissions.query("kind == 'emission'")


def busy_share(scan, low_hz, high_hz):
    return scan.grid.sel(frequency=slice(low_hz, high_hz)).mean()


@pytest.mark.parametrize("detector", [None, "energy"])
@pytest.mark.parametrize("name", ["lte.sigmf-meta", "wifi_dot11a_6mbps_conducted.dat"])
@pytest.mark.filterwarnings("ignore:detector. too few blocks")
def test_ofdm_that_fills_the_band_is_never_free(captures, name, detector):
    recording = recordings.read(captures / name, format="ci16_le" if "wifi" in name else None)
    scan = sim.scan(recording, detector=detector)
    assert scan.occupancy == 1 or (np.isnan(scan.occupancy) and scan.reason)
    assert scan.grid[:, 128:-128].all()


@pytest.mark.parametrize(
    ("name", "busy_hz", "free_hz"),
    [
        ("fm_2Msps.sigmf-meta", (98.08e6, 98.12e6), (97.1e6, 97.8e6)),
        ("meteor_small.wav", (-45e3, 45e3), (-90e3, -68e3)),
        ("dmr_capacity_plus_48k.sigmf-meta", (460.797e6, 460.803e6), (460.81e6, 460.82e6)),
        ("dmr_capacity_plus_48k.sigmf-meta", (460.797e6, 460.803e6), (460.78e6, 460.79e6)),
        ("dcf77_3rx.sigmf-meta", (77_490, 77_510), (81e3, 83e3)),
        ("20200813T065220Z_77500_HB9ODP_iq.wav", (77_490, 77_510), (81e3, 83e3)),
        ("rtl_power_24-1776M.csv.gz", (792e6, 820e6), (1000e6, 1400e6)),
    ],
)
def test_a_signal_that_never_stops_is_busy_in_its_band(captures, name, busy_hz, free_hz):
    scan = sim.scan(captures / name)
    assert scan.occupancy > 0.99
    assert busy_share(scan, *busy_hz) > 0.99
    assert busy_share(scan, *free_hz) < 0.01


@pytest.mark.parametrize(
    ("name", "count"),
    [("skylink.sigmf", 8), ("urh_homematic.complex32s", 2), ("esaver.complex16s", 3)],
)
def test_each_packet_is_one_emission(captures, name, count):
    assert len(sent(sim.scan(captures / name))) == count


def test_a_weak_burst_and_a_strong_one(captures):
    path = captures / "rtlsdr_868.625M_2M4_issue48.cu8"
    weak, strong = sent(sim.scan(path)).itertuples()
    assert weak.low_hz < 869.5e6 < weak.high_hz
    assert strong.low_hz < 868.9e6 < strong.high_hz
    free = sim.scan(path, band_hz=(867.6e6, 868.5e6))
    assert not free.grid.any()
    assert free.occupancy <= 0.03


def test_every_nb_iot_annotation_is_covered(captures):
    scan = sim.scan(captures / "V16-beacon-NB-IoT-uplink.sigmf-meta")
    assert (scan.metrics["bursts"], scan.metrics["bursts_found"]) == (19, 19)
    assert len(sent(scan)) <= 19
    recording = scan.recording
    for span, band in zip(recording.labels / 640e3, recording.label_bands_hz, strict=True):
        cells = scan.grid.sel(frequency=slice(*band)).sel(time=span.mean(), method="nearest")
        assert cells.mean() > 0.95


@pytest.mark.parametrize(
    ("name", "idle"),
    [
        ("noise_only_868.95M_1600k.cu8", slice(None)),
        ("skylink.sigmf", slice(52_000)),
        ("urh_homematic.complex32s", slice(17_000)),
        ("V16-beacon-NB-IoT-uplink.sigmf-meta", slice(140_000, 228_000)),
    ],
)
def test_an_idle_stretch_alone_is_idle(captures, name, idle):
    scan = sim.scan(recordings.read(captures / name)[idle])
    assert scan.occupancy <= 0.03
    assert sent(scan).empty
