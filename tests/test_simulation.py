import subprocess
import sys

import numpy as np
import pytest
from helpers import SMALL
from hypothesis import given
from hypothesis import strategies as st

import simulator as sim
from simulator import access, network, traffic

SURE = SMALL.replace(
    snr_db=30, samples=1000, frame_s=0.01, detector=sim.train(SMALL, samples=1000, pfa=1e-4)
)
SURE = SURE.replace(pfa=1e-4)


def test_a_run_worked_out_by_hand():
    """In ms: sense for 1, report for 2, transmit for 7. The primary is on from 25 to 58."""
    link = network.Link(rate_bps=96_000, delay_s=0.001)
    run = sim.simulate(SURE.replace(link=link, traffic=traffic.Replay([(0.025, 0.058)], 1)), 0.1)
    metrics = run.metrics
    assert run.trace["busy"].values.tolist() == [False] * 3 + [True] * 3 + [False] * 4
    assert run.trace["time"].values == pytest.approx(0.001 + 0.01 * np.arange(10))
    assert metrics.hole_utilization == pytest.approx(44 / 67)
    assert metrics.interference == metrics.interference_perfect == pytest.approx(5 / 33)
    assert metrics.throughput == pytest.approx(0.44) == sum(metrics.user_throughput)
    assert metrics.detection_delay_s == pytest.approx(0.008)
    assert (metrics.pd, metrics.pfa, metrics.holes_found, metrics.holes_missed) == (1, 0, 2, 0)
    assert (metrics.report_bits, metrics.report_time_s) == (96, pytest.approx(0.002))


def test_periods_between_windows_go_unseen():
    periods = [(0.003, 0.006), (0.015, 0.033), (0.036, 0.05)]
    metrics = sim.simulate(SURE.replace(traffic=traffic.Replay(periods, 0.05)), 0.05).metrics
    assert (metrics.returns_noticed, metrics.returns_unnoticed) == (2, 1)
    assert (metrics.holes_found, metrics.holes_missed) == (2, 1)


def test_a_rate_with_nothing_to_count_is_nan():
    metrics = sim.simulate(SMALL.replace(traffic=traffic.Replay([], 1)), 5).metrics
    assert np.isnan(
        [
            metrics.pd,
            metrics.pd_low,
            metrics.interference,
            metrics.interference_high,
            metrics.detection_delay_s,
        ]
    ).all()
    assert metrics.idle_frames == 100


def test_one_seed_gives_one_result_in_any_process(monkeypatch, tmp_path):
    run = sim.simulate(sim.Scenario(), 20, seed=5)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))  # so that it compiles afresh
    code = "import simulator as s; print(s.simulate(s.Scenario(), 20, seed=5).trace['score'].sum().item())"
    elsewhere = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    ).stdout
    assert float(elsewhere) == run.trace["score"].sum()
    assert (
        run.metrics
        == sim.simulate(sim.Scenario(detector=sim.train(sim.Scenario(), 5)), 20, 5).metrics
    )
    assert run.metrics != sim.simulate(sim.Scenario(), 20, seed=6).metrics


@given(
    st.integers(0, 1000),
    st.floats(1e-4, 0.1),
    st.sampled_from([4e-4, 1e-3, 0.0137]),
    st.integers(1, 3),
)
def test_the_accounts_add_up(seed, mean_s, frame_s, channels):
    scenario = SMALL.replace(
        frame_s=frame_s,
        traffic=[traffic.OnOff(mean_s, 2 * mean_s)] * channels,
        link=network.Link(loss=0.5),
    )
    run = sim.simulate(scenario, 200 * frame_s, seed % 5)
    metrics, trace = run.metrics, run.trace
    assert (
        metrics.busy_frames
        + metrics.idle_frames
        + metrics.switching_frames
        + metrics.undecided_frames
        == 200
    )
    assert (trace["transmit_s"] - trace["collision_s"]).sum() / run.duration_s == pytest.approx(
        metrics.throughput
    )
    assert (trace["decision"] | trace["decided"]).all()
    for time_s, busy, channel in zip(
        *(trace[name].values for name in ("time", "busy", "channel")), strict=True
    ):
        periods = run.busy_periods_s(channel)
        assert busy == ((periods[:, 0] < time_s) & (time_s <= periods[:, 1])).any()


def test_false_alarms_are_independent_from_frame_to_frame():
    decision = (
        sim.simulate(SMALL.replace(traffic=traffic.Replay([], 1)), 5000).trace["decision"].values
    )
    for lag in (1, 2, 8192):
        assert abs(np.corrcoef(decision[lag:], decision[:-lag])[0, 1]) < 4 / np.sqrt(90_000)


UNEQUAL = [
    traffic.OnOff(0.8, 0.1),
    traffic.OnOff(0.6, 0.1),
    traffic.OnOff(0.1, 0.9),
    traffic.OnOff(0.9, 0.1),
]


def test_the_bandit_beats_round_robin_on_unequal_channels():
    policies = [
        access.RoundRobin(),
        access.RoundRobin(stay_while_idle=True),
        access.Bandit(),
        access.Fixed(2),
    ]
    result = sim.sweep(
        SMALL.replace(frame_s=0.01, traffic=UNEQUAL, handoff_s=1e-3),
        policy=policies,
        duration_s=600,
    )
    assert (result["throughput_low"][2] > result["throughput_high"][:2]).all()
    assert result["handoffs"][[0, 3]].values.tolist() == [59_999, 0]
    assert (result["channel_utilization"][3] > 0).values.tolist() == [False, False, True, False]


def test_a_handoff_takes_its_time_from_the_transmission():
    idle = [traffic.Replay([], 1)] * 2
    assert sim.simulate(
        SURE.replace(traffic=idle, handoff_s=0.004), 0.1
    ).metrics.throughput == pytest.approx(0.54)


def test_traffic_that_would_never_finish_is_refused():
    with pytest.raises(ValueError, match="traffic: it would switch"):
        sim.simulate(SMALL.replace(traffic=traffic.OnOff(1e-9, 1e-9)), 60)


def test_a_few_lucky_frames_do_not_give_a_narrow_interval():
    metrics = sim.simulate(SURE.replace(traffic=traffic.Replay([(0, 0.06)], 1)), 0.2).metrics
    assert metrics.interference == 0
    assert metrics.interference_high > 0.3


def test_a_run_draws_its_own_observations_again():
    run = sim.simulate(SMALL.replace(traffic=[traffic.OnOff(0.01, 0.02)] * 2), 500, seed=3)
    again = np.concatenate([seen.powers.mean(axis=1) for seen in run.observations(channel=1)])
    assert np.array_equal(again[1::2], run.trace["score"][1::2])
