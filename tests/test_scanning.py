import numpy as np
import pytest
from helpers import SMALL, normal, tolerance

import simulator as sim
from simulator import detectors, recordings, traffic


def capture(snr_db=3, duty=0.3, channels=1, gain=1, seed=0):
    """Bursts of OFDM in 2,000 blocks of 256 samples, after a quiet start."""
    rng, period = np.random.default_rng(seed), 25_600
    iq = normal(rng, channels, 512_000)
    labels = [
        (start, start + int(duty * period)) for start in range(2 * period + 77, 486_400, period)
    ]
    for start, stop in labels:
        iq[:, start:stop] += 10 ** (snr_db / 20) * sim.signals.OFDM().samples(rng, 1, stop - start)
    return recordings.from_array(iq * gain, 1e6, labels=labels)


@pytest.mark.parametrize("duty", [0.01, 0.3, 0.95])
@pytest.mark.parametrize("snr_db", [-5, 3, 40])
def test_the_floor_is_found_at_any_duty_and_level(snr_db, duty):
    recording = capture(snr_db, duty)
    found = sim.scan(recording, 256)
    assert found.decision[recording.labelled_share(256) == 0].mean() < 0.03
    assert found.decision[recording.labelled_share(256) > 0.6].mean() > (
        0.99 if snr_db > 0 else 0.7
    )
    assert {hole.status for hole in found.holes} == {"at the floor"}


def test_a_named_stretch_confirms_holes_and_stays_out_of_the_score():
    recording = capture()
    found = sim.scan(recording, 256, noise=recording[:51_200])
    assert {hole.status for hole in found.holes} == {"hole"}
    assert found.held_out.tolist() == [False] * 200 + [True] * 1800
    assert found.metrics["pfa"] == pytest.approx(0.01, abs=tolerance(0.01, 200, 1200))
    assert found.metrics["bursts_found"] == 17
    assert sum(hole.stop - hole.start for hole in found.holes) / 512_000 == pytest.approx(
        1 - found.occupancy
    )


def test_only_noise_from_elsewhere_shows_a_signal_that_never_stops():
    steady, idle = (
        recordings.from_array(gain * normal(np.random.default_rng(gain), 200_000))
        for gain in (3, 1)
    )
    assert sim.scan(steady).occupancy < 0.05
    assert sim.scan(steady, noise=idle).occupancy == 1


def test_few_quiet_blocks():
    recording = capture()
    found = sim.scan(recording, 256, noise=recording[: 19 * 256])
    assert (found.supported_pfa, found.threshold) == (0.05, pytest.approx(found.score[:19].max()))
    with pytest.raises(ValueError, match="15 quiet blocks"):
        sim.scan(recording, 256, noise=recording[: 15 * 256])


@pytest.mark.parametrize(
    "name", ["mme", "vote", "ig-dnn", "subband", "cyclic-adaboost", "tracked-energy", "reputation"]
)
def test_any_detector_works_at_any_gain(name):
    detector = sim.train(SMALL, users=2, samples=256, signal="ofdm", detector=name)
    usual, faint = (
        sim.scan(capture(channels=2, gain=gain), detector=detector)
        for gain in (1, np.array([[1e-6], [30]]))
    )
    assert (usual.decision != faint.decision).mean() < 0.002
    assert usual.metrics["pd"] > 0.99
    assert usual.metrics["pfa"] < 0.01 + tolerance(0.01, 350, 700)
    assert sim.scan(capture(channels=2), 256, detector=name).metrics["bursts_found"] == 17


def test_dropouts_are_neither_busy_nor_holes():
    iq = capture(channels=2).iq.copy()
    iq[1, :128_000] = 0
    found = sim.scan(recordings.from_array(iq), 256, detector="mme")
    assert found.metrics["undecided_blocks"] == 500
    assert found.holes[0].start >= 128_000
    assert found.occupancy == pytest.approx(0.3, abs=0.04)


def test_ringing_after_a_burst_is_idle_but_a_carrier_at_dc_is_busy():
    iq, time = normal(np.random.default_rng(0), 400_000), np.arange(20_000)
    iq[100_000:110_000] += 100
    iq[110_000:130_000] += 4 * np.exp(2j * np.pi * 0.003 * time - time / 8000)
    iq[300_000:320_000] += 1
    decision = sim.scan(recordings.from_array(iq), 1000).decision
    assert decision[100:110].all()
    assert decision[300:320].all()
    assert decision[110:130].sum() <= 1


def test_training_on_labels():
    model = sim.train(capture(-8, seed=1), detector="subband", samples=256, pfa=0.05)
    other = capture(-8, gain=50, seed=2)
    learned, plain = (
        sim.scan(other, 256, 0.05, detector, other[:51_200]).metrics
        for detector in (model, detectors.Energy())
    )
    assert learned["pd_low"] > plain["pd_high"]


def test_findings_save_but_never_over_the_input(tmp_path):
    import sigmf

    meta = recordings.write(tmp_path / "capture", capture())
    found, before = sim.scan(meta, 256), meta.read_bytes()
    with pytest.raises(ValueError, match="input itself"):
        found.save(meta)
    assert meta.read_bytes() == before
    found.save(tmp_path / "findings.csv")
    assert (tmp_path / "findings.csv").read_text().count("at the floor") == len(found.holes)
    found.save(tmp_path / "findings.sigmf-meta")
    sigmf.fromfile(tmp_path / "findings.sigmf-meta").validate()
    assert np.array_equal(
        recordings.read(tmp_path / "findings.sigmf-meta").labelled_share(256), found.decision
    )


def test_a_scan_becomes_traffic():
    replay = sim.scan(capture(20), 256, pfa=1e-3).traffic()
    assert np.allclose(
        sim.simulate(SMALL.replace(traffic=replay, frame_s=1e-3), 0.512).busy_periods_s(),
        replay.busy_s,
    )
    assert traffic.Replay([(1, 3), (6, 7)], 9).fitted() == traffic.OnOff(1.5, 3)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("name", "quiet", "bursts"),
    [
        ("skylink.sigmf", 52_000, None),
        ("noise_only_868.95M_1600k.cu8", 100_000, []),
        ("urh_homematic.complex32s", 17_000, [(17_707, 37_877), (70_414, 99_395)]),
    ],
)
def test_real_noise_keeps_the_false_alarm_rate(captures, name, quiet, bursts, named):
    recording = recordings.read(captures / name)
    recording = recording if bursts is None else recordings.from_array(recording.iq, labels=bursts)
    found = sim.scan(recording, noise=recording[:quiet] if named else None)
    assert found.metrics["pfa"] <= 0.03
    assert found.decision[recording.labelled_share(1024) == 0].mean() <= 0.03
    assert found.metrics["bursts_found"] == found.metrics["bursts"]


def test_a_named_stretch_with_bursts_in_it():
    recording = capture(20)
    assert sim.scan(recording, 256, noise=slice(200_000)).metrics["bursts_found"] == 17
    with pytest.warns(UserWarning, match="really quiet"):
        sim.scan(recording.iq, 256, noise=slice(200_000))
