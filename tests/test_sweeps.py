import json
import signal
import subprocess
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest
from helpers import SMALL, agrees, tolerance

import simulator as sim
from simulator import detectors, theory
from simulator.learning.workers import RECENT_MODELS
from simulator.studies import monte_carlo

AXES = {"users": [2, 3], "snr_db": [-14, -11], "detector": ["energy", "ig-dnn"]}


def test_a_result_is_labelled_and_saves(tmp_path):
    result = sim.sweep(SMALL, **AXES, trials=2000, seed=3)
    assert result["pd"].dims == ("users", "snr_db", "detector")
    assert (result["detections"] / result["busy_trials"] == result["pd"]).all()
    described = json.loads(result.attrs["scenario"])
    assert (described["samples"], described["users"]) == (400, "an axis")
    assert (result.attrs["seed"], json.loads(result.attrs["versions"])["coopsense"]) == (
        3,
        sim.__version__,
    )
    sim.save(result, tmp_path / "result.nc")
    assert sim.load(tmp_path / "result.nc").identical(result)
    named = sim.sweep(
        SMALL, detector=[detectors.Custom(lambda p: p[:, 0], "powers", name="=1+1")], trials=10
    )
    sim.save(named, tmp_path / "result.csv")
    assert (tmp_path / "result.csv").read_text().splitlines()[1].startswith("'=1+1,")


def test_a_point_does_not_depend_on_the_others():
    alone = sim.sweep(SMALL, users=3, snr_db=-11.0, detector="ig-dnn", trials=2000)
    among = sim.sweep(SMALL, **AXES, trials=2000).sel(
        users=3, snr_db=-11, detector="ig-dnn", drop=True
    )
    assert alone.equals(among)


def test_roc_and_auc_match_scikit_learn_and_theory():
    from sklearn.metrics import roc_auc_score

    scenario = SMALL.replace(snr_db=-14)
    result, model = sim.sweep(scenario, trials=100_000), sim.train(scenario)
    busy = np.arange(8000) % 2 == 0
    assert result["auc"] == pytest.approx(
        roc_auc_score(busy, model.score(sim.sample(scenario, 8000, busy))), abs=tolerance(0.8, 4000)
    )
    curve = result.sel(level=slice(0.02, 0.9))
    assert abs(
        curve["roc_pd"] - theory.energy_pd(-14, 400, curve["roc_pfa"], users=3)
    ).max() < tolerance(0.5, 20_000)


def test_the_snr_for_a_wanted_pd():
    result = sim.sweep(SMALL, snr_db=np.arange(-14, -8, 0.7), users=[1, 3, 200], trials=50_000)
    needed = sim.snr_for_pd(result, 0.8)
    assert theory.energy_pd(needed.sel(users=3), 400, 0.1, users=3) == pytest.approx(
        0.8, abs=tolerance(0.5, 50_000)
    )
    assert np.isnan(needed.sel(users=200))
    assert result["pd"].sel(snr_db=-11.9).shape == (3,)


def test_other_ways_to_pose_a_study():
    linked = sim.sweep(
        {"few": SMALL, "many": SMALL.replace(users=12, samples=100)}, pd=[0.9, 0.99], snr_db=-12
    )
    assert linked["pd"].dims == ("scenario", "target_pd")
    assert agrees(linked, "pd", [0.9, 0.99], held=np.array([0.9, 0.99]))
    boundary = sim.sweep(SMALL, detector="ig-dnn", own_boundary=True, train_snr_db=(-9, -9))
    assert boundary["pfa"] == pytest.approx(1 - boundary["pd"].item(), abs=0.06)
    repeated = sim.sweep(SMALL, snr_db=-12, repeats=4, trials=5000)
    assert len(set(repeated["pd_by_repeat"].values)) == 4
    assert repeated["pd"] == pytest.approx(repeated["pd_by_repeat"].values.mean())


def test_runs_over_time_are_those_of_simulate():
    result = sim.sweep(SMALL, users=[2, 5], duration_s=60, seed=2)
    assert (
        result["hole_utilization"].sel(users=5)
        == sim.simulate(SMALL.replace(users=5), 60, 2).metrics.hole_utilization
    )
    assert result["user_throughput"].sel(users=2).count() == 2
    repeated = sim.sweep(SMALL, duration_s=60, repeats=3)
    assert repeated["frames"] == 3600
    assert (
        repeated["throughput_low"]
        < repeated["throughput_by_repeat"].mean()
        < repeated["throughput_high"]
    )


def test_a_bad_point_is_named_before_any_work():
    calls = []
    spy = detectors.Custom(lambda iq: calls.append(1))
    with pytest.raises(ValueError, match="at detector=mme, users=1: users"):
        sim.sweep(SMALL, detector=[spy, "mme"], users=[2, 1])
    assert not calls
    for arguments, cause in [
        ({"user": [1]}, "'users'"),
        ({"users": []}, "empty"),
        ({"drops": 2}, "places"),
        ({"trials": 0}, "trials"),
    ]:
        with pytest.raises(ValueError, match=cause):
            sim.sweep(SMALL, **arguments)


def test_precision_stops_each_point_in_its_own_time():
    result = sim.sweep(SMALL, snr_db=[-13, 0], precision=0.001)
    assert result["busy_trials"][0] > 900_000 > 4 * result["busy_trials"][1]
    assert result["busy_trials"][0] < 2_000_000


def test_memory_does_not_grow_with_trials():
    peaks = []
    for trials in (10, 200_000, 2_000_000):
        tracemalloc.start()
        sim.sweep(SMALL, trials=trials)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def notebook_models():
    """Defined in `__main__` with no source file, as in a notebook."""
    cell = {"__name__": "__main__", "np": np, "sim": sim}
    exec(
        "@sim.model\nclass Scaled:\n    gain: float = 0.9\n    mean_power = 0.81\n"
        "    def gains(self, rng, trials, users): return self.gain * np.exp(6j * rng.random((trials, users)))\n"
        "def strongest(powers): return powers.max(axis=1)",
        cell,
    )
    return {
        "channel": cell["Scaled"](),
        "detector": ["ig-dnn", "mme", detectors.Custom(cell["strongest"], "powers")],
    }


@pytest.mark.parametrize("mode", [{"trials": 150_000}, {"duration_s": 50}, {"precision": 0.002}])
def test_two_workers_give_the_result_of_one(mode):
    results = []
    for jobs in (2, 1):
        RECENT_MODELS.clear()
        results.append(sim.sweep(SMALL, snr_db=[-13, -11], **notebook_models(), **mode, jobs=jobs))
    assert results[0].identical(results[1])


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_though_a_worker_is_killed(tmp_path):
    import os

    from distributed import Client

    study = {"snr_db": range(-16, -10), "trials": 200_000, **notebook_models()}
    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as client:
        victim, done_at_kill = next(iter(client.run(os.getpid).values())), []

        def kill_on_the_way():
            deadline = time.monotonic() + 120
            while len(list(tmp_path.rglob("*.json"))) < 5 and time.monotonic() < deadline:
                time.sleep(0.02)
            os.kill(victim, signal.SIGKILL)
            done_at_kill.append(len(list(tmp_path.rglob("*.json"))))

        killer = threading.Thread(target=kill_on_the_way)
        killer.start()
        spread = sim.sweep(SMALL, **study, jobs=client, store=tmp_path)
        killer.join()
    assert done_at_kill[0] < len(list(tmp_path.rglob("*.json")))
    assert spread.identical(sim.sweep(SMALL, **study))


@pytest.fixture
def computed(monkeypatch):
    """The sizes of the batches that were really counted, one for each rate."""
    sizes, count = [], monte_carlo._count
    monkeypatch.setattr(
        monte_carlo, "_count", lambda *job: sizes.extend([job[2]] * len(job[3])) or count(*job)
    )
    return sizes


def test_a_store_is_reused_for_more_trials_and_points(tmp_path, computed):
    sim.sweep(SMALL, snr_db=[-12], trials=2**17, store=tmp_path)
    computed.clear()
    grown = sim.sweep(SMALL, snr_db=[-12, -11], trials=2**18, store=tmp_path)
    assert computed == [2**17] * 4
    next(tmp_path.rglob("*.json")).write_text("[1, 2")
    assert grown.identical(sim.sweep(SMALL, snr_db=[-12, -11], trials=2**18, store=tmp_path))
    assert grown.identical(sim.sweep(SMALL, snr_db=[-12, -11], trials=2**18))


@pytest.mark.parametrize("interruption", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_sweep_resumes(tmp_path, interruption, computed):
    study = {
        "snr_db": list(range(-24, -14)),
        "trials": 200_000,
        "detector": "mme",
        "store": str(tmp_path),
    }
    # A shell's background job starts with SIGINT ignored.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    code += f"import simulator as s; s.sweep(s.Scenario(), **{study})"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as process:
        while len(list(tmp_path.rglob("*.json"))) < 8 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(interruption)
    resumed, redone = sim.sweep(sim.Scenario(), **study), len(computed)
    computed.clear()
    assert resumed.identical(sim.sweep(sim.Scenario(), **study | {"store": None}))
    assert 0 < redone < len(computed)


def test_a_leaderboard_takes_an_own_detector():
    from simulator.studies.leaderboards import BOUND, markdown

    mine = detectors.Custom(lambda p: p.max(axis=1), "powers", name="a|b")
    board = sim.leaderboard(
        mine,
        rivals=["energy", "mme"],
        conditions={"three": SMALL, "one": SMALL.replace(users=1)},
        trials=1000,
    )
    energy = board["snr_db"].sel(detector="energy", condition="three")
    assert theory.energy_pd(energy, 400, 0.1, users=3) == pytest.approx(
        0.9, abs=tolerance(0.9, 10_000, 20_000)
    )
    assert (
        board["snr_db"].sel(detector=BOUND, condition="three")
        < energy
        < board["snr_db"].sel(detector="a|b", condition="three")
    )
    assert np.isnan(board["snr_db"].sel(detector="mme", condition="one"))
    assert r"| a\|b | not stated |" in markdown(board)


def test_an_axis_acts_or_is_refused():
    assert agrees(
        sim.sweep(SMALL.replace(pd=0.9), pfa=[0.01, 0.3]),
        "pfa",
        [0.01, 0.3],
        held=np.array([0.01, 0.3]),
    )
    with pytest.raises(ValueError, match="pfa: this axis has no effect"):
        sim.sweep(SMALL, detector=sim.train(SMALL).frozen(), pfa=[0.01, 0.3])


def test_a_grid_too_coarse_to_interpolate_gives_no_snr():
    with pytest.warns(UserWarning, match="finer"):
        assert np.isnan(sim.snr_for_pd(sim.sweep(SMALL, snr_db=[-20, 0])))


def test_a_damaged_model_in_the_store_is_replaced(tmp_path):
    first = sim.sweep(SMALL, trials=100, store=tmp_path)
    models = list(tmp_path.rglob("*.npz"))
    for path in models:
        path.write_bytes(b"damaged")
    assert sim.sweep(SMALL, trials=100, store=tmp_path).identical(first)
    assert [sim.load(path).users for path in models] == [3]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"conditions": {"a": SMALL.replace(places=sim.Places())}}, "conditions: a: places"),
        ({"conditions": {"a": SMALL.replace(snr_db=[0, -20, -20])}}, "snr_db: all users"),
        ({"conditions": {"a": SMALL.replace(pd=0.9)}}, "pd: all must hold one pfa"),
        ({"conditions": ["OFDM"]}, "conditions: must be a dict"),
        ({"rivals": "tracked-energy"}, "remembers earlier frames"),
        ({"rivals": ["energy", "energy"]}, "two are named energy"),
    ],
)
def test_a_leaderboard_refuses_what_it_cannot_compare(settings, cause):
    with pytest.raises(ValueError, match=cause):
        sim.leaderboard(**settings)


def test_a_leaderboard_s_picture_names_the_best_of_each_size():
    board = sim.leaderboard(rivals=["vote", "vote-and", "energy"], conditions={"a": SMALL})
    assert [text.get_text() for text in sim.plot.leaderboard(board).texts] == ["vote", "energy"]
