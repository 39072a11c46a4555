import gzip
import re
import struct

import numpy as np
import pytest

from simulator import recordings
from simulator.recordings import log_files

LEVELS = np.random.default_rng(0).normal(-70, 5, (3, 8)).round(2).astype("f4")
STAMPS = ["2024-01-02, 23:59:50", "2024-01-03, 00:00:00", "2024-01-03, 00:00:10"]


def table(stamps=STAMPS, repeat=True):
    lines = []
    for stamp, sweep in zip(stamps, LEVELS, strict=True):
        for low, levels in ((144, sweep[4:]), (140, sweep[:4])):
            cells = ", ".join(f"{x:.2f}" for x in [*levels, *levels[-1:]][: 4 + repeat])
            lines.append(f"{stamp}, {low}000000, {low + 4}000000, 1000000.00, 20, {cells}\n")
    return "".join(lines)


def read(folder, content):
    (folder / "log.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return recordings.read([folder / "log.csv"])


def soapy_binary():
    return b"".join(
        struct.pack("<5sB5d2Q2x", b"SDRFF", 2, 10 * k, 10 * k + 1, 140e6, 148e6, 1e6, 9, 32)
        + sweep.tobytes()
        for k, sweep in enumerate(LEVELS)
    )


def fftw():
    return "".join(
        f"# Acquisition start: {stamp.replace(',', '')} UTC\n#\n"
        + "".join(f"{140.5e6 + 1e6 * k} {x}\n" for k, x in enumerate(sweep))
        + "\n\n"
        for stamp, sweep in zip(STAMPS, LEVELS, strict=True)
    )


FORMS = {
    "rtl_power": table(),
    "hackrf_sweep": table([f"{stamp}.250000" for stamp in STAMPS], repeat=False),
    "soapy_power": soapy_binary(),
    "rtl_power_fftw": fftw(),
    "gzip": gzip.compress(table().encode()),
    "unfinished gzip": gzip.compress(table().encode())[:-8],
    "header": "\ufeffdate,time,low,high,step,samples,dB\r\n" + table().replace("\n", ",,\r\n"),
    "semicolons": table().replace(", ", ";").replace(".", ","),
    "exponents": table().replace("140000000", "1.4E+08"),
    "day first": table().replace("2024-01-02", "02/01/2024").replace("2024-01-03", "03/01/2024"),
    "month first": table().replace("2024-01-02", "1/2/2024").replace("2024-01-03", "1/3/2024"),
    "summer time ends": table([f"2024-10-27, 02:{x}" for x in ("59:40", "59:50", "00:00")]),
    "cut in a date": table() + "2024-0",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(tmp_path, form):
    log = read(tmp_path, FORMS[form])
    assert np.array_equal(log.power_db, LEVELS)
    assert np.allclose(log.low_hz, 140e6 + 1e6 * np.arange(8), rtol=0, atol=0.01)
    assert np.allclose(log.high_hz - log.low_hz, 1e6)
    assert log.time_s.tolist() == [0, 10, 20]
    assert (len(log[1:]), log[1:].time_s.tolist(), log.name) == (2, [0, 10], "log.csv")


@pytest.mark.parametrize("cell", ["nan", "-1.#J", "-inf", "-nan(ind)", "#NAME?", ""])
def test_a_cell_without_a_value(tmp_path, cell):
    log = read(tmp_path, table().replace(f"{LEVELS[1, 1]:.2f}", cell))
    assert np.argwhere(np.isnan(log.power_db)).tolist() == [[1, 1]]


def test_a_level_that_was_cut_off_is_no_signal(tmp_path):
    log = read(tmp_path, table(repeat=False)[:-5])
    assert np.argwhere(np.isnan(log.power_db)).tolist() == [[2, 3]]


def test_overlapping_hops_meet_and_sweeps_share_a_timestamp(tmp_path):
    hops = "2024-01-02, 10:00:0{0}, 0, 40, 10, 1, 1, 2, 3, 4\n2024-01-02, 10:00:0{0}, 20, 60, 10, 1, 5, 6, 7, 8\n"
    log = read(tmp_path, "".join(map(hops.format, "0011")))
    assert log.power_db[0].tolist() == [1, 2, 3, 6, 7, 8]
    assert log.low_hz.tolist() == [0, 10, 20, 30, 40, 50]
    assert log.time_s.tolist() == [0, 0.5, 1, 1.5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table().replace("144000000", "1.4E+08"), "line 1: .*rounded"),
        (table().replace("00:00:10", "00:10.0"), "line 5: .*not a time"),
        (table().replace(f"{LEVELS[1, 1]:.2f}", "Jan 17"), "line 4: 'Jan 17' is not a number"),
        (table(STAMPS[::-1]), "line 3 .*earlier"),
        (table().replace("2024-01-02", "1/2/2024").replace("2024-01-03", "1/5/2024"), "month"),
        (table().encode("utf-16"), "UTF-8"),
    ],
    ids=["rounded", "time", "level", "order", "date", "encoding"],
)
def test_a_doubtful_log_is_refused(tmp_path, content, cause):
    with pytest.raises(ValueError, match=f"log.csv: .*{cause}"):
        read(tmp_path, content)


def test_a_log_is_never_taken_for_samples(tmp_path):
    log = read(tmp_path, table())
    assert recordings.read(log) is log
    with pytest.raises(ValueError, match="power log"):
        recordings.read(log.files[0], format="cu8")
    with pytest.raises(ValueError, match="no samples"):
        recordings.read_samples(log.files[0])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_log_above_the_limit_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(log_files, "MAX_LOG_BYTES", 400)
    with pytest.raises(ValueError, match="exceeds the 400 bytes"):
        read(tmp_path, pack(table().encode()))


def test_a_cropped_hop_is_centred_on_its_band(tmp_path):
    # Cropping 16 bins by 20 % logs 14 of them and a repeat, but states the band of 12.
    cells = ", ".join(map(str, [*range(14), 13]))
    log = read(tmp_path, f"2024-01-02, 10:00:00, 1000, 2200, 100.00, 1, {cells}\n")
    assert log.power_db.tolist() == [list(range(14))]
    assert (log.low_hz[0], log.high_hz[-1]) == (900, 2300)


@pytest.mark.parametrize("form", ["table", "binary"])
def test_powers_that_are_not_in_decibels_give_the_same_log(tmp_path, form):
    content = soapy_binary()
    for sweep in LEVELS:
        content = content.replace(sweep.tobytes(), (10 ** (sweep / 10)).tobytes())
    if form == "table":
        content = re.sub(r"-\d\d\.\d\d", lambda x: str(10 ** (float(x[0]) / 10)), table())
    assert read(tmp_path, content).power_db == pytest.approx(LEVELS, abs=1e-3)


@pytest.mark.parametrize(("cell", "level_db"), [("10.0", 10), ("inf", np.nan), ("-inf", np.nan)])
def test_one_odd_cell_does_not_turn_powers_into_decibels(tmp_path, cell, level_db):
    content = re.sub(r"-\d\d\.\d\d", "1e-07", table()).replace("1e-07", cell, 1)
    power_db = read(tmp_path, content).power_db
    assert power_db[0, 3:5] == pytest.approx([-70, level_db], nan_ok=True)
