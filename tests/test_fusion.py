"""Quantised and censored reports, against exact sums over all patterns of cells."""

import itertools

import numpy as np
import pytest
from helpers import SAMPLED, SMALL, agree, agrees, normal, tolerance
from scipy import stats

import simulator as sim
from simulator import detectors as D
from simulator import theory
from simulator.network import Link, Relayed

LEVELS = np.array([0.9375, 1.0, 1.0625, 1.1875])
FAULTY = Link(loss=0.2, bit_error_rate=0.05)
SHORT = SMALL.replace(samples=64, snr_db=-5)


def cell_chances(edges, snr_db, samples=400):
    power = 1 + 10 ** (snr_db / 10)
    return np.diff(stats.gamma.cdf([0, *edges, np.inf], samples, scale=power / samples))


def exact_pd(values, idle, busy, users=3, pfa=0.1, undecided=None):
    """Of the randomised test on the sum, from the chances of the values that a report can have."""
    sums = {}
    for cells in itertools.product(range(len(values)), repeat=users):
        if set(cells) != {undecided}:
            chances = [np.prod(law[list(cells)]) for law in (idle, busy)]
            total = round(sum(values[cell] for cell in cells), 9)
            sums[total] = sums.get(total, 0) + np.array(chances)
    curve = np.cumsum([(0, 0), *(sums[total] for total in sorted(sums, reverse=True))], axis=0)
    return np.interp(pfa, *(curve / curve[-1]).T)


@pytest.mark.parametrize(("loss", "error_rate"), [(0, 0), (0.3, 0), (0, 0.1), (0.2, 0.05)])
def test_given_levels_match_the_exact_law_with_loss_and_flipped_bits(loss, error_rate):
    wrong_bits = np.array([[(a ^ b).bit_count() for a in range(4)] for b in range(4)])
    flips = error_rate**wrong_bits * (1 - error_rate) ** (2 - wrong_bits)
    edges = (LEVELS[1:] + LEVELS[:-1]) / 2
    scenario = SMALL.replace(
        detector=D.Fused(levels=LEVELS), link=Link(loss, error_rate), snr_db=-11
    )
    idle, busy = (
        np.append((1 - loss) * cell_chances(edges, db) @ flips, loss) for db in (-200, -11)
    )
    stand_in = sim.train(scenario).codebook["stand_in"]
    assert stand_in == pytest.approx(1, abs=1e-3)
    result = sim.sweep(scenario, trials=50_000)
    assert agrees(result, "pfa", 0.1)
    assert agrees(result, "pd", exact_pd([*LEVELS, stand_in], idle, busy, undecided=4))


def test_censoring_matches_the_exact_law_and_saves_its_share_of_the_bits():
    scenario = SMALL.replace(detector=D.Fused(bits=2, censor=0.6), snr_db=-11)
    book = sim.train(scenario).codebook
    edges = [book["censor_edge"], *book["edges"]]
    idle, busy = (cell_chances(edges, db) for db in (-200, -11))
    assert idle[0] == pytest.approx(0.6, abs=tolerance(0.6, 60_000))
    result = sim.sweep(scenario, trials=50_000)
    assert result["undecided_idle"] == 0
    assert agrees(result, "pfa", 0.1)
    assert agrees(result, "pd", exact_pd([book["stand_in"], *book["levels"]], idle, busy))
    run = sim.simulate(scenario.replace(snr_db=-100, link=Link(loss=0.25)), 500)
    sent = 3 * 10_000 * 0.4
    assert run.metrics.report_bits == pytest.approx(2 * sent / 10_000, rel=0.03)
    assert run.metrics.lost_reports == pytest.approx(0.25 * sent, rel=0.07)
    assert run.trace["reports"].sum() == pytest.approx(0.75 * sent, rel=0.04)


def test_three_bits_come_within_three_tenths_of_a_decibel():
    detectors = ["energy", D.Fused(bits=3), D.Fused(bits=16)]
    result = sim.sweep(sim.Scenario(), detector=detectors, snr_db=range(-19, -15), trials=50_000)
    exact, three, sixteen = sim.snr_for_pd(result).values
    assert 0 < three - exact < 0.3
    assert sixteen == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(("users", "pfa"), [(1, 0.1), (1, 0.01), (3, 0.1), (5, 0.001)])
def test_one_bit_is_nearly_the_best_vote_and_always_finds_a_strong_signal(users, pfa):
    scenario = SMALL.replace(users=users, pfa=pfa)
    result = sim.sweep(
        scenario, detector=[D.Fused(bits=1), "vote"], snr_db=range(-12, 0), repeats=4
    )
    fused, vote = sim.snr_for_pd(result).values
    assert fused < vote + 0.3
    assert (result["pd"].sel(snr_db=-1) == 1).all()


@pytest.mark.parametrize("changes", [{"detector__censor": 0.5}, {"link__loss": 0.2}], ids=str)
def test_the_names_of_the_levels_change_nothing(changes):
    detectors = [D.Fused(edges=[1.05], levels=pair) for pair in ([1, 1.25], [0, 1], [10, 11])]
    pd = sim.sweep(SMALL, detector=detectors, snr_db=-11, **changes)["pd"].values
    assert pd == pytest.approx(pd[0], abs=tolerance(0.7, 10_000))


@pytest.mark.parametrize("make", [lambda f: D.Fused(f, bits=3), lambda f: D.Vote(local=f)])
def test_the_units_of_the_statistic_change_nothing(make):
    def in_units(gain, offset):
        return make(lambda iq: offset + gain * (abs(iq) ** 2).mean(axis=(1, 2), dtype=float))

    detectors = [in_units(*units) for units in ((1, 0), (1e-50, 0), (1e50, 0), (1, 1e7))]
    pd = sim.sweep(SHORT, detector=detectors, snr_db=-8, trials=2000)["pd"].values
    assert pd == pytest.approx(pd[0], abs=0.01)


def test_a_rule_knows_who_sent_what():
    seen = []

    def second_user(reports):
        seen.append(reports)
        return np.nan_to_num(reports.values[:, 1], nan=1)

    scenario = SMALL.replace(
        detector=D.Fused(levels=LEVELS, rule=second_user), link=Link((0.5, 0, 1))
    )
    result = sim.sweep(scenario, snr_db=[(-100, 0, -100), (0, -100, 0)], trials=5000)
    assert agrees(result, "pd", [1, 0.1])
    assert np.array_equal(np.isnan(seen[-1].values), ~seen[-1].arrived)
    assert seen[-1].arrived.mean(axis=0) == pytest.approx([0.5, 1, 0], abs=0.03)
    assert np.isin(seen[-1].values[seen[-1].arrived], LEVELS).all()


def test_the_trimmed_mean_is_scipy_s():
    scenario = SMALL.replace(users=7, detector=D.Fused(rule="trimmed-mean"))
    iq = sim.sample(scenario, 20)
    expected = stats.trim_mean((abs(iq) ** 2).mean(axis=2), 0.3, axis=1)
    assert sim.train(scenario).score(iq) == pytest.approx(expected, rel=1e-5)


def loud(iq):
    return (abs(iq[:, 0]) ** 2).mean(axis=1) > 1.1


def count_of_peaks(iq):
    return (abs(iq[:, 0]) > 2).sum(axis=1)


def test_a_one_bit_rule_of_one_s_own_takes_one_bit():
    scenario = SHORT.replace(detector=D.Fused(loud, bits=1), link=Link(rate_bps=1000))
    assert scenario.control.duration_s == pytest.approx(0.003)
    idle, busy = (cell_chances([1.1], db, samples=64) for db in (-200, -5))
    assert agrees(sim.sweep(scenario), "pd", exact_pd([0, 1], idle, busy), SAMPLED)


LEARNED = D.Learned(D.features.Geodesic(2), "k-means", trials=600)
EVERY_KIND = [
    D.Fused(bits=1),
    D.Fused(censor=0.8),
    D.Fused(bits=5, censor=0.3, rule="median"),
    D.Fused(edges=[1, 1.1]),
    D.Fused(local_pfa=[0.5, 0.2, 0.05]),
    D.Fused("anderson-darling", bits=3),
    D.Fused(LEARNED, bits=2),
    D.Fused(count_of_peaks, bits=2),
    D.Vote(local=count_of_peaks),
    D.Vote(2, local=LEARNED),
    D.FusionNet(bits=2, steps=100),
    D.Informed("mrc", bits=3),
    D.Informed("chair-varshney"),
]


@pytest.mark.parametrize(
    "link", [Link(), FAULTY, Link(snr_db=(5, 10, 20))], ids=["ideal", "faulty", "fading"]
)
@pytest.mark.parametrize("detector", EVERY_KIND, ids=lambda detector: detector.label)
def test_every_kind_holds_its_pfa_and_saves(detector, link, tmp_path):
    scenario = SHORT.replace(detector=detector, link=link, channel="rayleigh")
    model = sim.train(scenario)
    model.save(tmp_path / "model.npz")
    loaded = sim.load(tmp_path / "model.npz", None if "peaks" not in detector.label else detector)
    result = sim.sweep(scenario, detector=loaded, trials=4000)
    assert agrees(result, "pfa", 0.1, SAMPLED / 2)
    assert result["pd"] > 0.3 - tolerance(0.3, 4000)
    assert result["pd"] == sim.sweep(scenario, detector=model, trials=4000)["pd"]


def test_a_local_detector_scores_each_user_as_it_would_alone():
    alone = sim.train(SHORT, users=1, detector=LEARNED)
    iq = sim.sample(SHORT, 20)
    expected = sum(alone.score(iq[:, [user]]) for user in range(3))
    assert sim.train(SHORT, detector=D.Fused(alone)).score(iq) == pytest.approx(expected)


@pytest.mark.parametrize("error_rate", [0, 0.05])
def test_a_fixed_local_threshold_matches_the_binomial(error_rate):
    scenario = SMALL.replace(
        detector=D.Vote(2, threshold=1.07), link=Link(bit_error_rate=error_rate)
    )
    result = sim.sweep(scenario, trials=50_000)
    for name, snr_db in (("pfa", -200), ("pd", -9)):
        local = cell_chances([1.07], snr_db)[1]
        assert agrees(result, name, theory.vote(local + error_rate * (1 - 2 * local), 3, 2), np.inf)
    with pytest.raises(ValueError, match=r"pfa: .*fixed"):
        sim.sweep(scenario, pfa=[0.1, 0.2])


def test_each_user_s_link_has_its_own_faults_also_as_a_relay():
    link = Link(loss=(0.1, 0.5, 0), bit_error_rate=(0, 0.1, 0.2), delay_s=(0.001, 0.002, 0))
    control = SMALL.replace(detector="vote", link=link, cooperation=Relayed("line")).control
    assert control.faults.survival == pytest.approx([0.9, 0.45, 0.45])
    assert control.faults.flip == pytest.approx([0, 0.1, 0.1 * 0.8 + 0.9 * 0.2])
    assert control.duration_s == pytest.approx(0.003)


def test_a_fading_link_has_the_error_rates_of_bpsk():
    snr = 10**0.5
    scenario = SMALL.replace(users=1, snr_db=-100, detector=D.Vote(threshold=100))
    result = sim.sweep(
        scenario, link=Link(snr_db=5), link__fading=["rayleigh", "awgn"], trials=100_000
    )
    expected = [(1 - np.sqrt(snr / (1 + snr))) / 2, stats.norm.sf(np.sqrt(2 * snr))]
    assert agrees(result, "pfa", expected, np.inf)
    # All 32 bits of a report meet one gain, so far more reports survive than the mean rate says.
    survival = stats.expon.expect(lambda gain: stats.norm.cdf(np.sqrt(2 * snr * gain)) ** 32)
    result = sim.sweep(scenario, detector="energy", link=Link(snr_db=5), trials=50_000)
    assert result["idle_trials"] / 50_000 == pytest.approx(
        survival, abs=tolerance(survival, 50_000)
    )
    assert Link(snr_db=5).survival(32) == pytest.approx(survival, abs=1e-3)


def test_a_run_agrees_with_independent_trials():
    scenario = SMALL.replace(detector=D.Fused(bits=2, censor=0.5), link=FAULTY, snr_db=-11)
    run, result = sim.simulate(scenario, 500), sim.sweep(scenario)
    assert agree(run.metrics, result, "pd") and agree(run.metrics, result, "pfa")


def test_a_scan_moves_the_levels_to_its_own_noise():
    rng = np.random.default_rng(0)
    iq = np.convolve(normal(rng, 600_000), np.ones(8), "same")  # its blocks' powers vary far more
    iq[500_000:] += 3 * normal(rng, 100_000)
    scan = sim.scan(iq, samples=200, pfa=0.05, detector=D.Fused(bits=3), noise=slice(0, 250_000))
    assert scan.decision[1250:2500].mean() == pytest.approx(0.05, abs=tolerance(0.05, 1250, 1250))
    assert scan.decision[2500:].mean() > 0.95


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: D.Fused(bits=17), "bits"),
        (lambda: D.Fused(bits=1, levels=[1, 2, 3]), "levels"),
        (lambda: D.Fused(levels=[2, 1]), "levels: must rise"),
        (lambda: D.Fused(censor=1), "censor"),
        (lambda: D.Fused("mme"), "local: .*compares users"),
        (lambda: D.Fused(D.Tracked(D.Energy())), "local: .*remembers"),
        (lambda: D.Fused(rule=lambda values, arrived: 0), r"rule: .*take \(reports\)"),
        (lambda: D.Fused(rule="mode"), "rule: .*none named"),
        (lambda: D.Fused(rule=lambda reports: reports.values), r"rule: .*shape"),
        (
            lambda: D.Fused(rule=lambda reports: reports.values.sum(axis=1), censor=0.5),
            "rule: .*NaN",
        ),
        (lambda: D.Fused(rule=lambda reports: 1j * reports.values[:, 0]), "rule: .*real"),
        (lambda: D.Fused(rule=lambda r: r.values[:, 0] - r.values.mean()), "other rows"),
        (lambda: D.Fused(lambda iq: abs(iq).mean(axis=1)), "local: "),
        (lambda: D.Fused(lambda iq: np.full(len(iq), np.nan)), "local: .*NaN"),
    ],
)
def test_bad_parts_are_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        sim.train(SHORT, detector=make())


def test_edges_in_the_wrong_units_are_noticed():
    with pytest.warns(UserWarning, match="within one cell"):
        sim.train(SMALL, detector=sim.detectors.Fused(edges=[100, 200]))
    with pytest.raises(ValueError, match="bits: 1 cannot tell 4 levels apart"):
        sim.detectors.Fused(bits=1, edges=[1, 1.1, 1.2])
