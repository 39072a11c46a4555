import gzip
import json
import struct
import zipfile
import zlib

import h5py
import numpy as np
import pytest
import sigmf
from scipy.io import savemat

from simulator import recordings
from simulator.recordings import sigmf_files

IQ = (np.arange(1000) * (1 - 1j) / 1024).astype("<c8")
INT16 = (IQ.view("<f4") * 2**15).astype("<i2").tobytes()


def chunk(name, content, size=None):
    return name + struct.pack("<I", len(content) if size is None else size) + content


def wav(data=INT16, size=None, extra=b"", kind=b"RIFF", width=2):
    layout = struct.pack("<HHIIHH", 1, 2, 8000, 16000 * width, 2 * width, 8 * width)
    return chunk(kind, b"WAVE" + extra + chunk(b"fmt ", layout) + chunk(b"data", data, size), size)


def rf64():
    sizes = chunk(b"ds64", struct.pack("<3QI", 4072, 4000, 1000, 0))
    return wav(size=2**32 - 1, extra=sizes, kind=b"RF64")


def sdriq():
    head = struct.pack("<IQQII", 8000, 435_000_000, 1_700_000_000, 24, 0)
    samples = (IQ.view("<f4") * 2**23).astype("<i4").tobytes()
    return head + struct.pack("<I", zlib.crc32(head)) + samples


def pair(folder, name, captures=({},), annotations=(), **fields):
    def core(entry):
        return {key if ":" in key else f"core:{key}": x for key, x in entry.items()}

    metadata = {
        "global": core({"datatype": "cf32_le", "sample_rate": 1000, "version": "1.2.0", **fields}),
        "captures": [core({"sample_start": 0, "frequency": 1e6, **x}) for x in captures],
        "annotations": list(map(core, annotations)),
    }
    IQ.tofile(folder / f"{name}.sigmf-data")
    (folder / f"{name}.sigmf-meta").write_text(json.dumps(metadata))
    return folder / f"{name}.sigmf-meta"


CONTAINERS = {
    "unclosed.wav": (wav(INT16 + b"x", size=0), None),
    "streamed.wav": (wav(size=2**32 - 1), None),
    "rf64.wav": (rf64(), None),
    "24bit.wav": (
        wav(b"".join(b"\0" + INT16[k : k + 2] for k in range(0, 4000, 2)), width=3),
        None,
    ),
    "auxi.wav": (wav(extra=chunk(b"auxi", bytes(32) + struct.pack("<I", 7_100_000))), 7.1e6),
    "misnamed.dat": (wav(), None),
    "a.sdriq": (sdriq(), 435e6),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers(tmp_path, name):
    content, center = CONTAINERS[name]
    (tmp_path / name).write_bytes(content)
    recording = recordings.read(tmp_path / name)
    assert np.array_equal(recording.iq[0], IQ)
    assert (recording.sample_rate_hz, recording.center_hz) == (8000, center)
    with pytest.raises(ValueError, match="leave out format"):
        recordings.read(tmp_path / name, format="cs16")


def test_a_wav_whose_sizes_have_wrapped(tmp_path):
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(wav())
        file.seek(44 + 2**32)
        file.write(INT16)
    recording = recordings.read(tmp_path / "a.wav")
    assert len(recording) == 2**30 + 1000
    assert np.array_equal(recording[-1000:].iq[0], IQ)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.wav", rf64()[:-400], "truncated"),
        ("a.mat", b"abcd", "not a MATLAB file"),
        ("a.sigmf.zip", b"abcd", "damaged"),
        ("a.cu8.gz", gzip.compress(INT16), "compressed"),
        ("a.txt", b"0.1, 0.2\n0.3, 0.4\n", "text"),
    ],
    ids=["rf64", "mat", "zip", "gzip", "text"],
)
def test_no_advice_would_misread_a_file(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=cause) as refusal:
        recordings.read(tmp_path / name)
    assert "format=" not in str(refusal.value)
    with pytest.raises(ValueError, match=name):
        recordings.read(tmp_path / name, format="cu8")


def test_matlab_files(tmp_path):
    savemat(tmp_path / "5.mat", {"x": IQ, "t": np.arange(1000.0), "Fs": 8000.0})
    with h5py.File(tmp_path / "7.mat", "w", userblock_size=512) as file:
        file["x"] = IQ.view([("real", "<f4"), ("imag", "<f4")])[:, None]
        file["fs"] = [[8000.0]]
    with (tmp_path / "7.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    for name in ("5.mat", "7.mat"):
        recording = recordings.read(tmp_path / name)
        assert (recording.iq.tolist(), recording.sample_rate_hz) == ([IQ.tolist()], 8000)


def test_zipped_and_collected_sigmf(tmp_path):
    meta = pair(tmp_path, "a")
    with zipfile.ZipFile(tmp_path / "z.sigmf.zip", "w") as archive:
        for file in (meta, meta.with_suffix(".sigmf-data")):
            archive.write(file, f"z/{file.name}")
    assert np.array_equal(recordings.read(tmp_path / "z.sigmf.zip").iq[0], IQ)
    streams = [{"name": "a"}, [pair(tmp_path, "b").stem, ""]]
    collection = tmp_path / "c.sigmf-collection"
    collection.write_text(json.dumps({"collection": {"core:streams": streams}}))
    assert np.array_equal(recordings.read(collection).iq, [IQ, IQ])


@pytest.mark.parametrize(
    ("name", "rate", "center"),
    [
        ("g001_250k_433.92M.cf32", 250e3, 433.92e6),
        ("cap_1090M.cf32", None, 1090e6),
        ("gnss_10ms_4MHz_cf32.iq", None, None),
        ("gqrx_20240102_101500_433920000_1800000_fc.raw", 1.8e6, 433.92e6),
        ("a-f4.339200e+08-s2.000000e+06-t20240102101500.cfile", 2e6, 433.92e6),
        ("RTL-SDR-20240102_101500-433_920MHz-2MSps-2MHz.complex", 2e6, 433.92e6),
        ("HDSDR_20240102_101500Z_7kHz_RF.wav", 8000, 7e3),
        ("baseband_7100000Hz_10-15-00_02-01-2024.wav", 8000, 7.1e6),
        ("20240102T101500Z_77500_station_iq.wav", 8000, 77.5e3),
    ],
)
def test_names(tmp_path, name, rate, center):
    (tmp_path / name).write_bytes(wav() if name.endswith("wav") else IQ.tobytes())
    recording = recordings.read(tmp_path / name)
    assert (recording.sample_rate_hz, recording.center_hz) == (rate, center)
    assert np.array_equal(recording.iq[0], IQ)


def test_retuning_and_gaps_begin_parts(tmp_path):
    captures = [
        {"datetime": "2024-01-02T10:00:00.000Z"},
        {"sample_start": 100, "datetime": "2024-01-02T10:00:00.102Z"},
        {"sample_start": 200, "datetime": "2024-01-02T10:00:05.202Z"},
        {"sample_start": 400, "frequency": 2e6},
        {"sample_start": 600, "frequency": 2e6, "global_index": 1600},
    ]
    recording = recordings.read(pair(tmp_path, "a", captures))
    copy = recordings.write(tmp_path / "copy", recording)
    sigmf.fromfile(copy).validate()
    for x in (recording, recordings.read(copy)):
        parts = [(part.start, part.start_s, part.center_hz) for part in x.parts]
        assert parts == [(0, 0, 1e6), (200, 5.2, 1e6), (400, 5.4, 2e6), (600, 6.6, 2e6)]
    assert (recording[450:].center_hz, len(recording[450:].parts)) == (2e6, 2)


def test_only_transmissions_in_the_band_are_labels(tmp_path):
    def box(start, low):
        edges = {"freq_lower_edge": low, "freq_upper_edge": low + 100}
        return {"sample_start": start, "sample_count": 10, **edges}

    notes = [{"sample_start": 0, "comment": "on the roof"}, box(5, 9e6)]
    assert recordings.read(pair(tmp_path, "a", annotations=notes)).labels is None
    boxes = [*notes, box(20, 1e6), {**box(40, 1e6), "label": "steady line"}, box(60, -200)]
    recording = recordings.read(pair(tmp_path, "b", annotations=boxes, offset=10**6))
    assert recording.labels.tolist() == [[20, 30], [60, 70]]
    copy = recordings.read(recordings.write(tmp_path / "copy", recording[50:]))
    assert copy.label_bands_hz.tolist() == [[999_800, 999_900]]
    findings = tmp_path / "findings.sigmf-meta"
    sigmf_files.write_annotations(findings, copy, [sigmf_files.Annotation(1, 2, "busy", 3, 4)])
    saved = sigmf.SigMFFile(json.loads(findings.read_text()))
    saved.validate()
    assert saved.get_annotations()[0]["core:freq_upper_edge"] == 4


def test_receivers_are_aligned_or_refused(tmp_path):
    def receiver(second, hz=1e6):
        capture = {"datetime": f"2024-01-02T10:00:{second}Z", "frequency": hz}
        return pair(tmp_path, f"{second}_{hz}", [capture])

    both = recordings.read([receiver("00.0"), receiver("00.1")])
    assert np.array_equal(both.iq, [IQ[100:], IQ[:900]])
    with pytest.raises(ValueError, match="no time in common"):
        recordings.read([receiver("00.0"), receiver("05.1")])
    with pytest.raises(ValueError, match="differ in centre"):
        recordings.read([receiver("00.0"), receiver("00.0", 2e6)])
