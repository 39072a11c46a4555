import json
import tarfile

import numpy as np
import pytest
from helpers import SMALL, normal, tolerance
from scipy.io import wavfile

import simulator as sim
from simulator import noise, recordings, signals

PAIR = {"u1": [192, 64], "i1": [64, -64], "i2": [16384, -16384], "f4": [0.5, -0.5]}


def sigmf_pair(folder, data, datatype="ci16_le", captures=(), annotations=(), **fields):
    described = {"core:datatype": datatype, "core:version": "1.2.0"} | {
        f"core:{k}": v for k, v in fields.items()
    }
    meta = folder / "capture.sigmf-meta"
    meta.write_text(
        json.dumps(
            {"global": described, "captures": list(captures), "annotations": list(annotations)}
        )
    )
    meta.with_suffix(".sigmf-data").write_bytes(data)
    return meta


@pytest.mark.parametrize(
    ("extension", "kind"),
    [("cu8", "u1"), ("CS8", "i1"), ("cs16", "i2"), ("complex16s", "i1"), ("Complex32s", "i2")]
    + [(name, "f4") for name in ("cf32", "fc32", "cfile", "complex")],
)
def test_raw_files(tmp_path, extension, kind):
    np.array(PAIR[kind] * 3, kind).tofile(tmp_path / f"a.{extension}")
    assert recordings.read(tmp_path / f"a.{extension}").iq.tolist() == [[0.5 - 0.5j] * 3]


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("component", ["f32", "f64", "i32", "i16", "u32", "u16", "i8", "u8"])
@pytest.mark.parametrize("field", "cr")
def test_every_sigmf_datatype_reads_as_the_library_reads_it(tmp_path, field, component, order):
    import sigmf

    bits = int(component[1:])
    kind = np.dtype(f"{'<' if order == 'le' else '>'}{component[0]}{bits // 8}")
    datatype = field + component + (f"_{order}" if bits > 8 else "")
    values = np.random.default_rng(0).integers(0, 2 ** (bits - 2), 24).astype(kind)
    meta = sigmf_pair(
        tmp_path, values.tobytes(), datatype, [{"core:sample_start": 0}], num_channels=3
    )
    assert np.allclose(recordings.read(meta).iq, sigmf.fromfile(meta).read_samples().T, atol=1e-6)


@pytest.mark.parametrize("packing", [None, "w", "w:gz"])
def test_header_bytes_are_skipped(tmp_path, packing):
    values = np.arange(20, dtype="<i2")
    captures = [
        {"core:sample_start": 0, "core:header_bytes": 3},
        {"core:sample_start": 4, "core:header_bytes": 6},
    ]
    data = b"abc" + values[:8].tobytes() + b"header" + values[8:].tobytes() + b"z"
    path = sigmf_pair(
        tmp_path,
        data,
        captures=captures,
        trailing_bytes=1,
        annotations=[{"core:sample_start": 2, "core:sample_count": 5}],
    )
    if packing:
        files, path = (
            list(tmp_path.iterdir()),
            tmp_path / ("A.SIGMF" if packing == "w" else "a.sigmf.gz"),
        )
        with tarfile.open(path, packing) as archive:
            for file in files:
                archive.add(file, f"capture/{file.name}")
    recording, expected = recordings.read(path), (values / 32768).view(complex)
    assert np.array_equal(recording.iq[0], expected)
    assert np.array_equal(recording[3:9][1:].iq[0], expected[4:9])
    assert recording[3:].labels.tolist() == [[0, 4]]


@pytest.mark.parametrize("kind", ["u1", "i2", "f4"])
def test_wav_and_npy(tmp_path, kind):
    wavfile.write(tmp_path / "a.WAV", 48_000, np.array([PAIR[kind]] * 5, kind))
    recording = recordings.read(tmp_path / "a.WAV")
    assert (recording.iq.tolist(), recording.sample_rate_hz) == ([[0.5 - 0.5j] * 5], 48_000)
    np.save(tmp_path / "a.npy", np.full((5, 2), 0.5 - 0.5j))
    assert (
        recordings.read([tmp_path / "a.npy"] * 2, sample_rate_hz=1).iq.tolist()
        == [[0.5 - 0.5j] * 5] * 4
    )


@pytest.mark.parametrize(
    ("name", "rate", "center"),
    [
        ("g001_433.92M_250k", 250e3, 433.92e6),
        ("x_868M_1M6", 1.6e6, 868e6),
        ("fm_2Msps", 2e6, None),
        ("Rx-20200101_1200-433_92MHz-2_5MSps", 2.5e6, 433.92e6),
        ("x_2.4GHz_20MSps", 20e6, 2.4e9),
        ("wifi_6mbps_20M", None, None),
        ("lte_4G", None, None),
    ],
)
def test_rates_in_names(tmp_path, name, rate, center):
    (tmp_path / f"{name}.cu8").write_bytes(b"ab")
    recording = recordings.read(tmp_path / f"{name}.cu8")
    assert (recording.sample_rate_hz, recording.center_hz) == (rate, center)
    assert recordings.read(tmp_path / f"{name}.cu8", sample_rate_hz=7).sample_rate_hz == 7


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.cu8", b"", "empty"),
        ("a.cs16", b"abcdef", "truncated"),
        ("a.cf32", np.array([0, 0, 1, np.nan], "f4").tobytes(), "sample 1 is NaN"),
        ("a.bin", b"abcd", "format="),
        ("a.sigmf-meta", b"{", "damaged"),
        ("a.sigmf-meta", b'{"global": {}}', "samples are missing"),
        ("a.sigmf-data", b"abcd", "sigmf-meta is missing"),
        ("a.sigmf", b"abcd", "truncated|could not be opened"),
        ("a.npy", b"abcd", "not a NumPy array"),
        ("a.wav", b"RIFF\0\0\0\0WAVEdata\xff\0\0\0ab", "truncated"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}: .*({cause})"):
        recordings.read(tmp_path / name)


def test_a_run_written_as_sigmf_carries_its_truth(tmp_path):
    import sigmf

    scenario = SMALL.replace(
        snr_db=40, signal="tone", traffic=sim.traffic.OnOff(0.003, 0.005), frame_s=1e-3
    )
    meta = sim.record(scenario, tmp_path / "run", 0.1, seed=2)
    sigmf.fromfile(meta).validate()
    recording = recordings.read(meta)
    assert recording.iq.shape == (3, 100_000)
    assert np.array_equal(abs(recording.iq[2]) > 50, recording.labelled_share(1))
    assert np.allclose(
        recording.labels / 1e6, sim.simulate(scenario, 0.1, seed=2).busy_periods_s(), atol=1e-6
    )
    assert np.array_equal(
        recordings.read(recordings.write(tmp_path / "part", recording[5:99])).iq,
        recording.iq[:, 5:99],
    )
    with pytest.raises(ValueError, match="input itself"):
        recordings.write(meta, recording)
    data = meta.with_suffix(".sigmf-data")
    data.write_bytes(data.read_bytes()[:-24])
    with pytest.raises(ValueError, match="truncated"):
        recordings.read(meta)


def test_recorded_noise_is_never_shared():
    ramp, seen = recordings.from_array(np.arange(1, 6001) + 0j), []
    for purpose in ("fit", "calibrate", "evaluate"):
        drawn = (
            noise.Recorded(ramp, keep_dc=True)
            .prepared(1e6, purpose, False)
            .samples(np.random.default_rng(0), 50, 4, 400)
        )
        assert all(len(np.unique(trial)) == 1600 for trial in drawn)
        seen.append(drawn.real)
    assert seen[0].max() < seen[1].min() < seen[1].max() < seen[2].min()


def test_a_short_recording_widens_the_intervals():
    short = noise.Recorded(recordings.from_array(normal(np.random.default_rng(0), 108_000)))
    result = sim.sweep(SMALL, noise=short, trials=5000)
    assert result["independent_idle"] == 30
    assert result["pfa_high"] > 0.1 + np.sqrt(0.1 * 0.9 / 30)
    assert result["pfa"] == pytest.approx(0.1, abs=tolerance(0.1, 30, 30))
    with pytest.raises(ValueError, match=r"noise: .*too short"):
        SMALL.replace(noise=short, users=100)


def test_mismatched_rates_are_resampled_or_refused():
    tone = recordings.from_array(5 * np.exp(2j * np.pi * 0.125 * np.arange(30_000)), 4e5)
    iq = sim.sample(SMALL.replace(signal=signals.Recorded(tone), snr_db=40), 3)
    assert abs(np.fft.fft(iq[0, 0])).argmax() == 0.05 * 400
    assert (abs(iq) ** 2).mean() == pytest.approx(1e4, rel=0.01)
    with pytest.raises(ValueError, match=r"noise: .*set sample_rate_hz to 400000"):
        SMALL.replace(noise=tone)


@pytest.mark.parametrize(
    ("name", "samples", "dbfs"),
    [
        ("lte.sigmf-meta", 1_920_000, [-33.4]),
        ("wifi_dot11a_6mbps_conducted.dat", 52_000, [-13.0]),
        ("skylink_g001_433.92M_250k.cu8", 262_144, [-9.3]),
        ("skylink.sigmf", 262_144, [-9.3]),
        ("urh_homematic.complex32s", 117_396, [-35.9]),
        ("noise_only_868.95M_1600k.cu8", 370_000, [-20.0]),
        ("dcf77_3rx.sigmf-meta", 351_168, [-9.7, -9.6, -8.0]),
        ("20200813T065220Z_77500_HB9ODP_iq.wav", 360_960, [-9.7]),
        ("meteor_small.wav", 31_430, [-8.2]),
        ("fm_2Msps.sigmf-meta", 1_000_000, [-37.1]),
    ],
)
def test_real_captures(captures, name, samples, dbfs):
    iq = recordings.read(captures / name, format="ci16_le" if name.endswith(".dat") else None).iq
    assert iq.shape[1] == samples
    assert 10 * np.log10((abs(iq) ** 2).mean(axis=1)) == pytest.approx(dbfs, abs=0.06)
