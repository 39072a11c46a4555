"""Powers in dBm and path loss, against the standards' values."""

import numpy as np
import pytest

import simulator as sim
from simulator import network

TV = sim.Scenario(sample_rate_hz=6e6, received_dbm=-116, noise_figure_db=11, detector="energy")
MODELS = [
    (network.UMa(line_of_sight=True), (83.14, 109.41), 4, 37),
    (network.UMa(), (103.04, 141.67), 6, 50),
    (network.UMi(line_of_sight=True), (85.31, 119.15), 4, 10),
    (network.UMi(), (104.64, 139.89), 7.82, 13),
    (network.FreeSpace(), (83.33, 103.33), 6, 100),
]


def placed(path_loss, users_m, **fields):
    places = sim.Places(
        users_m,
        primary_m=(0, 0),
        path_loss=path_loss,
        shadowing_db=6 if path_loss == network.FreeSpace() else None,
    )
    physics = {"transmit_dbm": 30, "carrier_hz": 3.5e9}
    return TV.replace(users=len(users_m), places=places, **physics | fields)


@pytest.mark.parametrize(("model", "losses_db", "shadowing_db", "decorrelation_m"), MODELS, ids=str)
@pytest.mark.parametrize("mapped", [False, True])
def test_users_get_the_model_s_loss_and_shadowing(model, losses_db, shadowing_db, decorrelation_m, mapped):  # fmt: skip
    assert model.loss_db([100, 1000], 3.5e9) == pytest.approx(losses_db, abs=0.006)
    users_m = [(100, 0), (1000, 0), (1000, decorrelation_m)]
    scenario = placed(model, users_m, primaries=[sim.Primary()] if mapped else None)
    gains_db = np.array([scenario.drop(0, number).gain_db for number in range(400)])
    received_dbm = scenario.snr_db + scenario.noise_dbm + gains_db[:, :2].mean(axis=0)
    assert received_dbm == pytest.approx(30 - np.array(losses_db), abs=4 * shadowing_db / 20)
    assert gains_db.std(axis=0) == pytest.approx([shadowing_db] * 3, rel=4 / 800**0.5)
    assert np.corrcoef(gains_db.T)[1, 2] == pytest.approx(np.exp(-1), abs=4 / 20)


def test_out_of_sight_the_loss_is_never_less():
    distances_m = np.geomspace(1, 5000, 200)
    for model in (network.UMa, network.UMi):
        seen, hidden = (model(x, user_height_m=20).loss_db(distances_m, 6e8) for x in (True, False))
        assert (hidden >= seen).all()


def test_a_power_resolves_to_the_snr():
    assert TV.snr_db == pytest.approx(-20.8, abs=0.01)
    assert TV.replace(sample_rate_hz=12e6).snr_db == pytest.approx(TV.snr_db - 3.01, abs=0.01)
    assert TV.replace(sample_rate_hz=12e6, real_samples=True).snr_db == pytest.approx(TV.snr_db)
    assert TV.replace(snr_db=-16).received_dbm is None
    assert TV.replace(received_dbm=None).snr_db == TV.snr_db
    radar = TV.replace(signal=sim.signals.Radar(peak_snr=True), received_dbm=-89, noise_figure_db=5)
    assert (radar.noise_dbm, radar.snr_db) == pytest.approx((-109, 20), abs=0.03)


def test_each_primary_has_its_own_power():
    primaries = [sim.Primary(), sim.Primary(transmit_dbm=40), sim.Primary(snr_db=3)]
    scenario = placed("uma", [(100, 0)], primaries=primaries)
    usual_db = 30 - 141.67 - scenario.noise_dbm
    assert scenario.primaries_snr_db == pytest.approx([usual_db, usual_db + 10, 3], abs=0.01)


def test_results_and_plots_show_dbm(tmp_path):
    by_power = sim.sweep(TV, received_dbm=range(-116, -110), users=[2, 5], trials=2000)
    by_snr = sim.sweep(
        TV, snr_db=by_power["snr_db"].values[:, 0].tolist(), users=[2, 5], trials=2000
    )
    assert np.array_equal(by_power["pd"], by_snr["pd"])
    needed_dbm = sim.snr_for_pd(by_power).values
    assert needed_dbm == pytest.approx(sim.snr_for_pd(by_snr).values + TV.noise_dbm)
    for ax in (sim.plot.pd_vs_snr(by_power), sim.plot.curves(by_snr, "pd", "received_dbm")):
        assert ax.get_xlabel() == "Received power (dBm)"
        assert ax.lines[0].get_xdata() == pytest.approx(range(-116, -110))
    sim.save(by_power, tmp_path / "result.nc")
    assert sim.load(tmp_path / "result.nc")["noise_dbm"].equals(by_power["noise_dbm"])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"noise_figure_db": None, "received_dbm": -100}, "noise_figure_db"),
        ({"received_dbm": -100, "snr_db": 3}, "snr_db: received_dbm sets it"),
        ({"received_dbm": -100, "transmit_dbm": 3}, "leave out received_dbm"),
        ({"received_dbm": 100}, "received_dbm: the SNR"),
        ({"transmit_dbm": 30, "places": sim.Places()}, "transmit_dbm: it needs"),
        ({"places": sim.Places(path_loss="umi"), "carrier_hz": 3.5}, "carrier_hz: UMi holds"),
        ({"primaries": [sim.Primary(transmit_dbm=0)]}, "transmit_dbm: it needs"),
    ],
)
def test_refusals(fields, cause):
    with pytest.raises(ValueError, match=cause):
        sim.Scenario(**{"noise_figure_db": 5} | fields)


def test_no_level_is_ignored_or_made_up():
    with pytest.raises(ValueError, match="snr_db: received_dbm sets it"):
        sim.sweep(TV, snr_db=[-16], received_dbm=-100)
    with pytest.raises(ValueError, match="exponent"):
        sim.Places(path_loss="uma", exponent=3)
    scenario = placed("uma", [(100, 0)], primaries=[sim.Primary(transmit_dbm=40)])
    assert "received_dbm" not in sim.sweep(scenario, duration_s=1)


def test_a_mix_of_a_peak_and_a_mean_snr_trains_over_the_spans_of_both():
    from simulator.learning.fitting import default_span_db

    radar = sim.signals.Radar(peak_snr=True)
    mix = sim.signals.Mix([radar, "gaussian"])
    scenario = sim.Scenario(users=2, samples=2000, sample_rate_hz=10e6, signal=mix, snr_db=25)
    of_radar, of_noise, of_both = (
        default_span_db(scenario.replace(signal=signal).world, scenario.detector)
        for signal in (radar, "gaussian", mix)
    )
    assert of_both == (of_noise[0], of_radar[1])
    assert sim.sweep(scenario, trials=300)["pd"] > 0.9
    assert sim.sweep(scenario, signal=sim.signals.Shifted(mix, 0.1), detector="energy")["pd"] > 0.9
    with pytest.raises(ValueError, match="its SNR is a peak"):
        sim.signals.ExactPower(mix)
    with pytest.raises(ValueError, match="a peak for some parts"):
        scenario.replace(received_dbm=-90, noise_figure_db=5)
