"""Pooling over repeats and drops, and how often intervals cover the truth."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL, agrees, covers, tolerance
from scipy import stats

import simulator as sim
from simulator import network, theory
from simulator.cli import main
from simulator.core.intervals import bounded_mean

BENCHMARK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "intervals.py"))
STUDIES = BENCHMARK["studies"]() | BENCHMARK["network_studies"]() | BENCHMARK["packet_studies"]()
PLAIN = sim.Scenario(signal="gaussian", detector="energy")
QUICK = [
    "30 trials",
    "5 drops",
    "20 drops",
    "Pd held over drops",
    "10 s",
    "60 s",
    "ALOHA, 10 s",
    "M/M/1, 30 s",
    "M/M/1/3, 30 s",
    "60 s, users up for 60 s at a time",
    *(f"60 s, Doppler {doppler_hz} Hz" for doppler_hz in (0, 0.01, 0.1)),
]


@pytest.mark.parametrize("name", QUICK)
def test_intervals_from_little_data_cover_the_truth(name):
    assert min(BENCHMARK["coverage"](STUDIES[name], 100).values()) >= 0.9


@pytest.mark.parametrize(
    "name", ["100,000 trials", "2,000 s", pytest.param("300 drops", marks=pytest.mark.slow)]
)
def test_intervals_from_plenty_of_data_are_as_wide_as_the_errors_are(name):
    study = STUDIES[name]
    results = [study.measure(seed) for seed in range(30)]
    for rate, truth in study.truth.items():
        error = np.sqrt(np.mean([(result[rate] - truth) ** 2 for result in results]))
        claimed = np.mean([result[f"{rate}_high"] - result[f"{rate}_low"] for result in results])
        # The deviation of 30 values is known to within 13 %.
        assert claimed / (2 * 1.96 * error) == pytest.approx(1, abs=3.5 * 0.13)


@pytest.mark.parametrize("trials", [1, 5, 30, 1000])
def test_a_count_s_interval_covers_every_rate(trials):
    hits = np.arange(trials + 1)
    _, low, high = np.transpose([bounded_mean(count / trials, trials) for count in hits])
    rates = np.geomspace(1e-4, 0.5, 2000)[:, None]
    covered = (stats.binom.pmf(hits, trials, rates) * ((low <= rates) & (rates <= high))).sum(
        axis=1
    )
    assert covered.min() >= 0.9
    assert low[1:] == pytest.approx(stats.beta.ppf(0.025, hits[1:], trials - hits[1:] + 0.5))


def test_drops_weigh_the_same_however_hard_they_are():
    result = sim.sweep(PLAIN, places=sim.Places(), drops=30, precision=0.002)
    assert result["pd"] == pytest.approx(result["pd_by_drop"].mean().item())
    assert sim.confusion(result)["sensitivity"] == pytest.approx(result["pd"].item())
    assert result["busy_trials"] > 30 * 2**17


@pytest.mark.parametrize("mode", [{"trials": 1000}, {"duration_s": 100}], ids=str)
def test_repeats_keep_the_drops(mode):
    scenario = PLAIN.replace(places=sim.Places(), snr_db=-20)
    once, often = (sim.sweep(scenario, drops=40, repeats=n, **mode) for n in (1, 5))
    assert abs(once["pd_by_drop"] - often["pd_by_drop"]).max() < tolerance(0.5, 500, 2500)
    assert often["outage"] == pytest.approx(once["outage"].item(), abs=0.06)


@pytest.mark.parametrize(
    "pooled",
    [{"repeats": 300}, {"drops": 1000, "places": sim.Places(exponent=0, shadowing_db=0)}],
    ids=["repeats", "drops"],
)
def test_short_runs_pool_as_a_ratio_of_sums_and_their_interval_narrows(pooled):
    result = sim.sweep(PLAIN, snr_db=-12, duration_s=10, **pooled)
    timing = {"mean_busy_s": 2, "mean_idle_s": 3, "frame_s": 0.05, "sensing_s": 0.005}
    _, interference = theory.on_off_access(1, 0.1, **timing)
    error = tolerance(interference, result["busy_frames"].item())
    assert result["interference"] == pytest.approx(interference, abs=error)
    assert result["interference_perfect"] == pytest.approx(interference / 0.9, abs=error)
    assert result["interference_high"] - result["interference_low"] < 2 * error
    assert result["channel_utilization"] == pytest.approx(result["hole_utilization"].item())


def test_pd_is_held_over_all_drops_whatever_the_seed():
    scenario = BENCHMARK["SHADOWED"].replace(pd=0.9)
    for seed in range(5):
        threshold = sim.train(scenario, seed).threshold
        pd = BENCHMARK["shadowed_pd"](stats.gamma.sf(threshold * 16, 16))
        assert pd == pytest.approx(0.9, abs=tolerance(0.9, 50_000))


def test_undecided_frames_count_as_the_busy_verdicts_that_they_become(capsys, tmp_path):
    scenario = sim.Scenario(detector="mme", snr_db=-10, link=network.Link(bit_error_rate=1e-5))
    undecided = stats.binom.cdf(1, 5, (1 - 1e-5) ** 160_000)
    overall = undecided + 0.1 * (1 - undecided)
    result, run = sim.sweep(scenario, snr_db=[-10]), sim.simulate(scenario, 800)
    for measured in (result["pfa_overall"].item(), run.metrics.pfa_overall):
        assert measured == pytest.approx(overall, abs=tolerance(overall, 9000))
    assert agrees(result, "pfa", 0.1)
    assert result["accuracy"].item() == pytest.approx(1 - overall / 2, abs=0.02)
    assert sim.confusion(result)["accuracy"].item() == pytest.approx(result["accuracy"].item())
    assert "pfa_overall" in [row.name for row in run.metrics.rows()]
    assert sim.plot.curves(result, "pfa", "snr_db").lines[1].get_ydata() == result["pfa_overall"]
    assert f"{run.metrics.pfa_overall:.3f}" in sim.plot.timeline(run).get_suptitle()
    source = (
        "import simulator as s\nscenario = s.Scenario(detector='energy', link=s.network.Link(0.8))"
    )
    (tmp_path / "lossy.py").write_text(source)
    main(["sweep", str(tmp_path / "lossy.py"), "--trials", "100"])
    assert "pfa_overall" in capsys.readouterr().out


@pytest.mark.parametrize(
    "axes",
    [
        {"traffic": [sim.traffic.OnOff(1, 1), sim.traffic.OnOff(1, 9)]},
        {"handoff_s": [0, 0.01]},
        {"policy": ["fixed", "bandit"]},
        {"frame_s": [0.01, 0.1]},
        {"sample_rate_hz": [1e6, 2e6]},
        {"train_snr_db": [(-20, -10), (-10, 0)]},
        {"handoff_s": [0, 0.01], "duration_s": 1},
    ],
    ids=lambda axes: ", ".join(axes),
)
def test_an_axis_without_effect_is_refused(axes):
    with pytest.raises(ValueError, match=f"{next(iter(axes))}: this axis has no effect"):
        sim.sweep(SMALL, **axes)


def test_a_scan_s_interval_covers_the_pfa_of_its_threshold():
    covered = []
    for seed in range(100):
        iq = np.random.default_rng(seed).normal(size=2 * 16 * 500).view(complex)
        scan = sim.scan(sim.recordings.from_array(iq, labels=[]), 16, 0.05, noise=slice(1600))
        threshold = scan.threshold * np.mean(abs(iq[:1600]) ** 2) / 2
        covered.append(covers(scan.metrics, "pfa", stats.gamma.sf(16 * threshold, 16)))
    assert np.mean(covered) >= 0.9
