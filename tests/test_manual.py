"""Everything that the manual, the notebooks and the scenarios show must run."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from helpers import normal, tolerance
from nbclient import NotebookClient
from test_docstrings import PUBLIC

import simulator as sim
from simulator.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_examples_run_and_its_links_lead_somewhere(page):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in re.findall(r"^coopsense (?!explore)(.*)", code, re.MULTILINE):
            main(shlex.split(line, comments=True))
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_a_notebook_runs_and_draws(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    saved = nbformat.read(path, as_version=4)
    before = pictures_in_each_cell(saved)
    assert pictures_in_each_cell(NotebookClient(saved, timeout=300).execute()) == before
    assert max(before) == 1  # a plot shows once, and the saved notebook shows it already


def pictures_in_each_cell(notebook):
    outputs = (cell.get("outputs", []) for cell in notebook.cells)
    return [sum("image/png" in one.get("data", {}) for one in some) for some in outputs]


def test_the_site_builds_strictly_and_its_reference_is_whole(tmp_path):
    command = [sys.executable, "-m", "sphinx", "-q", "-W", ROOT / "docs", tmp_path]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    reference = "".join(x.read_text(encoding="utf-8") for x in tmp_path.glob("reference/*.html"))
    documented = set(re.findall(r'id="simulator\.(?:\w+\.)*(\w+)"', reference))
    assert {value.__name__ for value in PUBLIC} - documented == set()


def test_the_gallery_has_every_scenario():
    gallery = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    shown = re.findall(r"python scenarios/(\w+\.py).*\n```\s+!\[", gallery)
    assert sorted(shown) == sorted(path.name for path in (ROOT / "scenarios").glob("*.py"))


def script(name):
    return runpy.run_path(str(ROOT / "scenarios" / f"{name}.py"))


ANSWERS = {
    "hidden_node": lambda r: (r["outage"].sel(users=16) < r["outage_low"].sel(users=1)).all(),
    "sensing_time": lambda r: abs(r["hole_utilization"].idxmax() - 14.16e-3 * 6e6) < 20_000,
    "reporting_cost": lambda r: 4 < r["hole_utilization"].sel(detector="energy").idxmax() < 32,
    "unsynchronised": lambda r: (
        r["pd"][-1].sel(detector="mme") < r["pd"][-1].sel(detector="energy") - 0.2
    ),
    "liars": lambda r: (
        r["pd"].sel(liars=3, detector="reputation") > r["pd_high"].sel(liars=3, detector="vote")
    ),
    "report_bits": lambda loss_db: 0 < loss_db.sel(bits=3, scenario="clean link") < 0.3,
    "own_cnn": lambda r: r["pd"].sel(snr_db=-11).idxmax() == "my CNN",
    "share_of_liars": lambda r: (
        r["pd"].sel(attack__users=3, scenario="reputation") > r["pd_without"] - 0.02
    ),
    "channel_hopping": lambda r: r["throughput"].idxmax() == "bandit",
    "tracking": lambda r: (r["pd"].diff("detector") > 0).all(),
    "moving_network": lambda r: r["interference"][-1] < r["interference"][0] / 2,
}
SHORTER = {
    "unsynchronised": {"trials": 300, "detectors": ["mme", "energy"]},
    "tracking": {"duration_s": 500},
    "liars": {"duration_s": 1000},
    "moving_network": {"drops": 1},
}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_scenario_answers_its_question(name, tmp_path):
    assert ANSWERS[name](script(name)["main"](tmp_path, **SHORTER.get(name, {})))
    assert (tmp_path / f"{name}.png").exists()


@pytest.mark.slow
def test_ppo_reaches_95_percent_of_the_myopic_optimum():
    assert min(script("learned_access")["main"]()) >= 0.95


@pytest.mark.slow
def test_a_policy_from_perfect_sensing_does_worse_on_real_sensing(tmp_path):
    result = script("sensing_gap")["main"](tmp_path).sel(snr_db=-20)
    assert result["throughput_high"][1] < result["throughput_low"][0]


def rows_of(printed):
    """The cells of each Markdown row, by its first cells."""
    return [line.strip("| ").split(" | ") for line in printed.splitlines() if line.startswith("|")]


@pytest.mark.slow
def test_the_ig_dnn_script_gives_the_documented_figures(tmp_path, capsys):
    script("ig_dnn_paper")["main"](tmp_path, trials=2000, repeats=2)
    rows = rows_of(capsys.readouterr().out)
    accuracies = [float(row[-1]) for row in rows if row[0].startswith("Table ")]
    assert accuracies == pytest.approx([92.8] * 9, abs=1)
    pd = {row[0]: float(row[1]) for row in rows if len(row) == 3 and row[1].startswith("0.")}
    expected = {"IG-DNN": 0.942, "MME on one window, as in the paper": 0.468}
    expected |= {"mme on equal samples": 0.970, "energy on equal samples": 0.992}
    for name, value in expected.items():
        assert pd[name] == pytest.approx(value, abs=tolerance(value, 2000, 10_000))
    drawn = {path.stem for path in tmp_path.glob("*.png")}
    assert drawn == {f"ig_dnn_figure_{n}" for n in range(4, 10)}


@pytest.mark.slow
def test_the_ensemble_script_gives_the_documented_figures(tmp_path, capsys):
    script("ensemble_paper")["main"](tmp_path, trials=1000)
    rows = rows_of(capsys.readouterr().out)
    (accuracy,) = ([float(cell) for cell in row[1:]] for row in rows if row[0] == "accuracy")
    assert accuracy[::2] == [0.9525, 0.9215]
    assert accuracy[1::2] == pytest.approx([0.976] * 2, abs=tolerance(0.976, 2000))
    _, boosted, _ = (row[1:] for row in rows if row[0] == "cyclic-adaboost")
    assert (np.array(boosted, float) >= [95.25, 94]).all()
    robustness, needed_db = ([float(x) for x in row[1:]] for row in rows if row[0] == "energy")
    assert robustness == pytest.approx([90.9, 61.0], abs=100 * tolerance(0.61, 2000))
    assert needed_db == pytest.approx([-3, -12.3, -4.3], abs=0.7)
    drawn = {path.stem for path in tmp_path.glob("*.png")}
    assert drawn == {f"ensemble_figure_{n}" for n in (4, 5, *range(8, 17))}


def test_the_comparison_in_recorded_noise():
    rng = np.random.default_rng(0)
    files = [
        sim.recordings.write(name, sim.recordings.from_array(normal(rng, 300_000), 1e6))
        for name in "ab"
    ]
    result = script("real_noise")["main"](*files, detectors=["energy"], trials=500)
    assert result["independent_idle"].values.tolist() == [[100, 500]]


def test_from_a_capture_to_a_network(tmp_path):
    scenario = sim.Scenario(users=1, snr_db=5, traffic=sim.traffic.Replay([(0.1, 0.2)], 0.25))
    capture = sim.record(scenario, "capture", 0.25)
    result = script("capture_to_network")["main"](capture, 250e3, (-125e3, 125e3), tmp_path)
    # It is idle for 60 % of the time, a frame sends for 90 %, and 10 % are false alarms.
    assert result["throughput"].values == pytest.approx(0.6 * 0.9 * 0.9, abs=0.02)


def test_the_scripts_of_the_rules(tmp_path):
    results = script("tv_band_rule")["main"](tmp_path, (0.5,), (1, 4), drops=60)
    assert results["ATSC"]["snr_db"].max() == pytest.approx(-18.8, abs=0.01)
    assert all(x["pd"][0, 1] >= x["pd"][0, 0] > 0.3 for x in results.values())
    result = script("cbrs_rule")["main"](tmp_path, (0.1,), (1, 3), drops=100)
    assert result["pd"][0, 1] > max(0.95, result["pd"][0, 0])
    result = script("nist_radar")["main"](tmp_path, 200, samples=4000, pfa=0.1)
    assert result["pd"][-1] > result["pd"][0] + 0.2
