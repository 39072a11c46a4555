"""A number depends on its scenario and seed, and never on what was computed before."""

import subprocess
import sys

import numpy as np
import pytest
from helpers import SMALL, agrees, normal

import simulator as sim
from simulator import detectors, noise
from simulator.core.identity import VOLATILE, fingerprint
from simulator.learning.workers import RECENT_MODELS


def defined(source, name="made"):
    cell = {"__name__": "__main__", "np": np, "sim": sim, "normal": normal}
    exec(source, cell)
    return cell[name]


@pytest.mark.parametrize(
    "source",
    [
        "def made(x): return x * {}",
        "K = {}\ndef helper(x): return x * K\ndef made(x): return [helper(v) for v in x]",
        "def outer(k): return lambda x: x * k\nmade = outer({})",
        "def made(x, k={}): return x * k",
        "TABLE = np.arange(9000.); TABLE[4000] = {}\ndef made(x): return TABLE",
        "class Base:\n    def f(self): return {}\nclass Own(Base): pass\nmade = Own()",
        "class Own:\n    def __init__(self, k): self.k = k\nmade = Own({})",
        "class Own:\n    def __call__(self): return {}\nmade = Own()",
        "@sim.model\nclass Own:\n    k: int = 0\n    @property\n    def f(self): return {}\nmade = Own()",
        "import functools\nmade = functools.partial(np.clip, max={})",
        "def twice(f, k):\n    import functools\n    return functools.wraps(f)(lambda x: k * f(x))\nmade = twice(abs, {})",
        "from scipy import stats\nmade = stats.gamma({})",
        "from sklearn.svm import SVC\nmade = SVC(C={})",
    ],
)
def test_a_fingerprint_follows_the_code_and_what_it_refers_to(source):
    first, same, changed = (fingerprint(defined(source.format(k))) for k in (1, 1, 2))
    assert first == same != changed


def test_what_cannot_be_fingerprinted_is_never_stored(tmp_path):
    source = (
        "import threading\nLOCK = threading.Lock()\ndef made(p):\n    with LOCK: return p[:, 0]"
    )
    assert fingerprint(defined(source)).startswith(VOLATILE)
    sim.sweep(
        SMALL, detector=detectors.Custom(defined(source), "powers"), store=tmp_path, trials=100
    )
    assert not list(tmp_path.rglob("*.*"))


def test_a_change_never_reuses_stale_results(tmp_path):
    def pd(sign, **fields):
        detector = detectors.Custom(
            defined(f"def made(p): return {sign} * p.sum(axis=1)"), "powers"
        )
        return sim.sweep(SMALL, detector=detector, store=tmp_path, trials=500, **fields)["pd"]

    assert pd(1) > 0.9 > 0.1 > pd(-1)
    assert pd(1, noise=noise.Gaussian(3)) < 0.5


def test_a_model_notices_that_its_function_changed(tmp_path):
    function = defined("def made(p): return p[:, : made.users].mean(axis=1)")
    function.users, detector = 3, detectors.Custom(function, "powers")
    model = sim.train(SMALL, detector=detector)
    model.save(tmp_path / "own.npz")
    function.users = 1
    assert agrees(sim.sweep(SMALL, detector=[model, detector]), "pfa", 0.1)
    with pytest.raises(ValueError, match="no longer scores"):
        sim.load(tmp_path / "own.npz", detector)


INSTALLED = """
import numpy as np
import gains

class Channel:
    def gains(self, rng, trials, users):
        return gains.draw(rng, (trials, users))
"""
STUDY = """
import site, sys
site.addsitedir(sys.argv[1])
site.getsitepackages = lambda usual=site.getsitepackages(): [*usual, sys.argv[1]]
import simulator as sim, mine
scenario = sim.Scenario(users=1, samples=400, snr_db=-8, detector="energy", signal="gaussian")
print(sim.sweep(scenario, channel=mine.Channel(), store=sys.argv[2])["pd"].item())
"""


def test_mending_an_installed_model_outdates_the_store(tmp_path):
    (tmp_path / "mine.py").write_text(INSTALLED)

    def pd(gains):
        (tmp_path / "gains.py").write_text(
            f"import numpy as np\ndef draw(rng, shape): return {gains}"
        )
        command = [sys.executable, "-B", "-c", STUDY, tmp_path, tmp_path / "store"]
        return {"pd": float(subprocess.check_output(command)), "busy_trials": 10_000}

    assert agrees(pd("np.ones(shape)"), "pd", sim.theory.energy_pd(-8, 400, 0.1))
    faded = sim.theory.energy_pd(-8, 400, 0.1, channel="rayleigh")
    assert agrees(pd("rng.exponential(size=shape) ** 0.5"), "pd", faded)


@pytest.mark.parametrize("route", ["argv", "masked", "alias"])
def test_a_function_is_followed_wherever_its_numbers_come_from(route, tmp_path, monkeypatch):
    file, masked, fetch = tmp_path / "gain", np.ma.array([1.0, 1.0]), np.loadtxt

    def scaled(powers):
        gains = {"argv": float(sys.argv[-1]), "masked": masked.sum() / 2, "alias": fetch(file)}
        return gains[route] * powers.mean(axis=1)

    def threshold():
        return sim.train(SMALL, detector=detectors.Custom(scaled, "powers")).threshold

    monkeypatch.setattr(sys, "argv", ["study.py", "1"])
    file.write_text("1")
    before = threshold()
    if route == "argv":
        sys.argv[-1] = "0.5"
    elif route == "masked":
        masked[0] = np.ma.masked
    else:
        file.write_text("0.5")
    assert threshold() == pytest.approx(before / 2)


def test_two_lambdas_on_one_line_are_told_apart():
    first, second = (lambda p: p[:, 0] + (p[:, 0] > 1e6), lambda p: p[:, 0] - 10 * (p[:, 0] > 1e6))
    assert fingerprint(first) != fingerprint(second)


def test_a_threshold_does_not_depend_on_what_was_trained_before():
    thresholds = []
    for channels in (["multipath"], ["awgn", "multipath"]):
        RECENT_MODELS.clear()
        models = [sim.train(SMALL, detector="anderson-darling", channel=c) for c in channels]
        thresholds.append(models[-1].threshold)
    assert thresholds[0] == thresholds[1]


def test_a_changed_digit_in_a_store_is_computed_again(tmp_path):
    first = sim.sweep(SMALL, trials=1000, store=tmp_path)
    for path in tmp_path.rglob("*.json"):
        assert path.read_bytes().startswith(b"[0, ")
        path.write_bytes(b"[7" + path.read_bytes()[2:])
    assert sim.sweep(SMALL, trials=1000, store=tmp_path).identical(first)


def test_work_is_shared_between_scenarios_that_differ_in_what_it_does_not_use():
    usual = sim.train(SMALL, detector="ig-dnn")
    changes = {"snr_db": 3, "frame_s": 1, "link": sim.network.Link(delay_s=1e-3), "attack": "liars"}
    assert (
        sim.train(SMALL, detector="ig-dnn", **changes).final_calibration is usual.final_calibration
    )


def test_reports_remembered_from_another_training_change_no_threshold():
    from simulator.learning import arrivals

    scenario = sim.Scenario(users=1, samples=3000, detector="crest-factor", pfa=0.3)
    arrivals._shelf.cache_clear()
    thresholds = [sim.train(scenario, seed=seed).threshold for seed in (1, 2)]
    RECENT_MODELS.clear()
    assert sim.train(scenario, seed=2).threshold == thresholds[1] != thresholds[0]
    assert arrivals._shelf.cache_info().hits
