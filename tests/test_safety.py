"""Nothing is lost, nothing crashes, and damage is noticed."""

import json
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import SMALL, agrees

import simulator as sim
from simulator import network

RELEASED = Path(__file__).parent / "data" / "format-1"


@pytest.fixture
def capture(tmp_path):
    """Raw samples, with another program's metadata beside them."""
    (np.random.default_rng(0).normal(size=200_000) * 99).astype("<i2").tofile(tmp_path / "x.cs16")
    fields = {"core:datatype": "ci16_le", "core:sample_rate": 48_000, "core:dataset": "x.cs16"}
    notes = [{"core:sample_start": 10, "core:sample_count": 20}]
    (tmp_path / "x.sigmf-meta").write_text(json.dumps({"global": fields, "annotations": notes}))
    return tmp_path / "x.cs16"


def test_a_sidecar_that_names_a_raw_file_is_read(capture):
    recording = sim.recordings.read(capture)
    assert (recording.sample_rate_hz, recording.labels.tolist()) == (48_000, [[10, 30]])
    other = capture.with_suffix(".cu8")
    other.write_bytes(bytes(100))
    assert sim.recordings.read(other).sample_rate_hz is None


@pytest.mark.parametrize("format", [None, "cs16"])
def test_a_sidecar_is_never_overwritten(capture, format):
    sidecar = capture.with_suffix(".sigmf-meta")
    before = sidecar.read_bytes()
    recording = sim.recordings.read(capture, format=format)
    for write in (
        sim.scan(recording).save,
        lambda path: sim.recordings.write(path, recording),
        lambda path: sim.record(SMALL, path, 0.01),
    ):
        with pytest.raises(ValueError, match="choose another name"):
            write(sidecar)
    assert sidecar.read_bytes() == before


@pytest.mark.parametrize("flag", ["--out=t.nc", "--out=t.csv", "--plot=t.png"])
def test_a_full_disk_gives_a_message_and_keeps_the_old_file(flag, tmp_path):
    import resource

    target = tmp_path / flag.partition("=")[2]
    target.write_text("earlier")
    done = subprocess.run(
        [sys.executable, "-m", "simulator", "run", "--detector", "energy", flag],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_480, 20_480)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert f"File too large: '{target.name}'" in done.stderr
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(target, "earlier")]


def flipped(path, count):
    """The file, with one other bit flipped each time."""
    whole = path.read_bytes()
    rng = np.random.default_rng(0)
    for place in [*rng.integers(len(whole), size=count), *range(len(whole) - 90, len(whole), 3)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        yield path


def test_one_flipped_bit_is_noticed(tmp_path):
    sim.save(sim.sweep(SMALL, trials=100), tmp_path / "result.nc")
    sim.train(SMALL).save(tmp_path / "model.npz")
    for path in list(tmp_path.iterdir()):
        for damaged in flipped(path, 100):
            with pytest.raises(ValueError, match="damaged"):
                sim.load(damaged)


def test_a_flipped_bit_in_a_released_model_is_noticed_or_harmless(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes((RELEASED / "ig-dnn.npz").read_bytes())
    iq = np.load(RELEASED / "iq.npy")
    scores = sim.load(path).score(iq)
    for damaged in flipped(path, 1000):
        try:
            assert np.array_equal(sim.load(damaged).score(iq), scores)
        except ValueError as error:
            assert "damaged" in str(error)


def test_other_programs_open_and_rewrite_saved_files(tmp_path):
    import xarray

    result = sim.sweep(SMALL, trials=100)
    sim.save(result, tmp_path / "result.nc")
    xarray.load_dataset(tmp_path / "result.nc").to_netcdf(tmp_path / "again.nc")
    assert sim.load(tmp_path / "again.nc").identical(result)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_workers_stop_with_the_command(stop, tmp_path):
    words = f"sweep --detector energy --trials 1000000000 --jobs 2 --store {tmp_path}".split()
    with subprocess.Popen([sys.executable, "-m", "simulator", *words]) as command:
        while not list(tmp_path.rglob("*.json")) and command.poll() is None:
            time.sleep(0.05)
        workers = psutil.Process(command.pid).children(recursive=True)
        command.send_signal(stop)

    def alive():
        return [one for one in workers if one.is_running() and one.status() != psutil.STATUS_ZOMBIE]

    deadline = time.monotonic() + 30
    while alive() and time.monotonic() < deadline:
        time.sleep(0.1)
    left = alive()
    for worker in left:
        worker.kill()
    assert len(workers) >= 2
    assert not left


@pytest.mark.parametrize("kind", [network.Consensus, network.Relayed])
def test_a_graph_too_large_to_hold_is_refused(kind):
    with pytest.raises(ValueError, match="cooperation: the graph has 49,995,000 links"):
        SMALL.replace(users=10_000, cooperation=kind("complete"))


def test_ten_thousand_voters_with_bit_errors_run_in_proportion():
    scenario = SMALL.replace(users=10_000, detector="vote", link=network.Link(bit_error_rate=0.01))
    tracemalloc.start()
    result = sim.sweep(scenario, pfa=0.4, trials=500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert agrees(result, "pfa", 0.4, calibration=1600, held=0.4)
    assert peak < 300e6
    with pytest.raises(ValueError, match=r"pfa: 0\.001 is too extreme"):
        sim.sweep(scenario, pfa=0.001)


def test_kernels_run_where_nothing_can_be_cached():
    code = (
        "from numba.core import caching\n"
        "def read_only(self): raise PermissionError\n"
        "caching._CacheLocator.ensure_cache_path = read_only\n"
        "import numpy as np, simulator as sim\n"
        "from simulator.core.covariance import of_windows\n"
        "print(of_windows(np.ones((1, 1, 4)), np.array([0, 4])).real.item())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1.0\n"


def test_training_on_the_cpu_touches_no_gpu(monkeypatch):
    import torch

    touched = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for name in ("get_rng_state", "set_rng_state", "manual_seed_all"):
        monkeypatch.setattr(torch.cuda, name, lambda *arguments: touched.append(arguments))
    model = sim.train(SMALL, detector=sim.detectors.Learned("mme", torch.nn.Linear(10, 1), 50))
    assert "curve" in model.fits[3].weights
    assert not touched


@pytest.mark.parametrize("device", ["mps", "meta", "abacus"])
def test_a_device_without_float64_is_refused(device):
    with pytest.raises(ValueError, match="device: torch cannot compute in float64"):
        sim.simulate(SMALL, device=device)
