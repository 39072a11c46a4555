"""Impairments do what they say, and nothing else."""

import numpy as np
import pytest
from helpers import SAMPLED, SMALL, agree, agrees, normal, tolerance

import simulator as sim
from simulator import access, attacks, channels, detectors, noise, recordings, signals, traffic


def dc_share(iq):
    return np.mean(abs(iq.mean(axis=-1)) ** 2) / np.mean(abs(iq) ** 2)


@pytest.mark.parametrize(("field", "module"), [("signal", signals), ("noise", noise)])
def test_a_recorder_s_dc_is_removed_unless_it_is_asked_for(field, module):
    capture = recordings.from_array(3 + normal(np.random.default_rng(0), 90_000))
    scenario = SMALL.replace(snr_db=40 if field == "signal" else -99)
    usual = sim.sample(scenario.replace(**{field: capture}), 50)
    kept = sim.sample(scenario.replace(**{field: module.Recorded(capture, keep_dc=True)}), 50)
    assert dc_share(usual) < 0.01
    assert dc_share(kept) == pytest.approx(0.9, abs=0.01)
    with pytest.raises(ValueError, match="keep_dc"):
        scenario.replace(**{field: recordings.from_array(np.full(9000, 0.3 + 0.1j))})


@pytest.mark.parametrize("name", ["fm_2Msps.sigmf-meta", "lte.sigmf-meta"])
def test_a_real_capture_s_spike_is_not_the_primary(captures, name):
    assert dc_share(sim.sample(sim.Scenario(signal=captures / name, snr_db=40), 20)) < 0.02


@pytest.mark.parametrize("snr_db", [-8, 10, 60])
def test_a_recorded_signal_outside_the_resampled_band_is_refused(snr_db):
    rng = np.random.default_rng(0)

    def capture(cycles_per_sample):
        signal = signals.Shifted(signals.OFDM(used=16), cycles_per_sample).samples(rng, 1, 90_000)
        return recordings.from_array(10 ** (snr_db / 20) * signal + normal(rng, 90_000), 4e6)

    assert sim.sweep(SMALL, signal=capture(0.05), snr_db=0, trials=100)["pd"] == 1
    for outside in (capture(0.3), signals.Mix(["tone", signals.Recorded(capture(-0.3))])):
        with pytest.raises(ValueError, match=r"signal: .*outside the central 1e\+06 Hz"):
            SMALL.replace(signal=outside)


def test_a_weak_real_station_outside_the_band_is_refused(captures):
    with pytest.raises(ValueError, match="outside the central"):
        SMALL.replace(signal=captures / "fm_2Msps.sigmf-meta", sample_rate_hz=50e3)


class Chirp:
    """It sweeps the band once in a window, whatever the window's length is."""

    def samples(self, rng, trials, samples):
        return np.tile(np.exp(1j * np.pi * np.arange(samples) ** 2 / samples), (trials, 1))


def chirp_filter(iq):
    return (abs(iq @ Chirp().samples(None, 1, iq.shape[-1])[0].conj()) ** 2).mean(axis=1)


@pytest.mark.parametrize(
    "negligible",
    [
        {"receivers": sim.Receivers(timing_offset_samples=0.001)},
        {"channel": channels.Multipath((0, 7), (0, -100))},
    ],
    ids=["timing", "echo"],
)
@pytest.mark.parametrize(
    "known",
    [
        {"signal": "pilot", "detector": "matched-filter"},
        {"signal": signals.Mix(["pilot"]), "detector": "matched-filter", "real_samples": True},
        {"signal": Chirp(), "detector": detectors.Custom(chirp_filter)},
    ],
    ids=["pilot", "real", "own"],
)
def test_a_known_waveform_starts_with_the_window(known, negligible):
    scenario = SMALL.replace(snr_db=-22, channel="rayleigh", **known)
    plain = sim.sweep(scenario, trials=3000)
    assert plain["pd"] > 0.5
    assert agree(sim.sweep(scenario, trials=3000, **negligible), plain, "pd", SAMPLED)


@pytest.mark.parametrize("offset_hz", [25, -25, 1e5])
@pytest.mark.parametrize("signal", ["gaussian", "am", signals.SingleCarrier("bpsk", 50)], ids=str)
def test_a_frequency_offset_keeps_the_power_of_real_samples(signal, offset_hz):
    receivers = sim.Receivers(frequency_offset_hz=(offset_hz + 7,))
    scenario = SMALL.replace(users=1, samples=5000, snr_db=40, real_samples=True, signal=signal)
    iq = sim.sample(scenario.replace(receivers=receivers), 200) / 100
    assert (iq**2).mean() == pytest.approx(1, abs=0.02)


def test_a_frequency_offset_moves_a_real_tone():
    receivers = sim.Receivers(frequency_offset_hz=(50e3, -50e3))
    scenario = SMALL.replace(users=2, snr_db=40, real_samples=True, signal="tone")
    spectra = abs(np.fft.rfft(sim.sample(scenario.replace(receivers=receivers))[0]))
    assert spectra.argmax(axis=1).tolist() == [60, 20]


@pytest.mark.parametrize(
    "channel", [channels.Rayleigh(doppler_hz=0.01), channels.Multipath((0,), (0,))], ids=str
)
def test_real_samples_fade_alike_through_every_rayleigh_channel(channel):
    scenario = SMALL.replace(users=1, samples=200, snr_db=0, real_samples=True)
    assert agrees(sim.sweep(scenario, channel=channel), "pd", 0.869)
    several = scenario.replace(users=3, snr_db=-8, detector="mme")
    assert agree(sim.sweep(several, channel=channel), sim.sweep(several, channel="rayleigh"), "pd")


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize(
    "name", ["ig-dnn", "mme", "agm", "hadamard", "volume", "gini", "pietra-ricci"]
)
def test_a_signal_that_saturates_the_converter_is_busy(name, real):
    scenario = SMALL.replace(users=2, samples=100, detector=name, real_samples=real)
    result = sim.sweep(scenario, receivers=sim.Receivers(bits=8), snr_db=[40, 90], trials=500)
    # These two look for users in phase, and real gains put half of them in opposite phases.
    assert (result["pd"] > (0.4 if name in ("gini", "pietra-ricci") else 0.999)).all()


def test_one_receiver_given_twice_is_still_refused():
    iq = normal(np.random.default_rng(0), 100_000)
    with pytest.raises(ValueError, match="a copy of another"):
        sim.scan(np.array([iq, 2 * iq]), detector="mme")


def received_db(scenario, busy):
    return 10 * np.log10((abs(sim.sample(scenario, 20, busy)) ** 2).mean(axis=(0, 2)))


def test_an_emulator_has_a_place_of_its_own():
    places = sim.Places(users_m=[(0, 0), (900, 0)], shadowing_db=0)
    scenario = SMALL.replace(users=2, snr_db=40, signal="tone", places=places)
    for snr_db, expected in ((None, [40, 70]), (30, [30, 60])):
        attacked = scenario.replace(attack=attacks.Emulator(1, snr_db, position_m=(1000, 0)))
        assert received_db(attacked, busy=False) == pytest.approx(expected, abs=0.05)
        assert received_db(attacked, busy=True) == pytest.approx([40, 31.64], abs=0.05)
    drawn = scenario.replace(attack=attacks.Emulator(1), places=sim.Places())
    assert abs(drawn.geography(0).drop(1).primary_m).max() <= 250
    assert received_db(drawn, False) == pytest.approx(
        40 + drawn.geography(0).drop(1).gain_db, abs=0.05
    )
    with pytest.raises(ValueError, match="attack: position_m needs places"):
        SMALL.replace(attack=attacks.Emulator(position_m=(0, 0)))


@pytest.mark.parametrize(("handoff_s", "frames_lost"), [(0.002, 0), (0.01, 1), (0.035, 3)])
def test_a_handoff_after_a_busy_verdict_costs_its_time_too(handoff_s, frames_lost):
    busy, idle = traffic.Replay([(0, 1)], 1), traffic.Replay([], 1)
    scenario = SMALL.replace(snr_db=20, samples=100, frame_s=0.01, pfa=1e-4, traffic=[busy, idle])
    free, run = (
        sim.simulate(scenario.replace(policy=access.Bandit(), handoff_s=time_s), 1)
        for time_s in (0, handoff_s)
    )
    # A long one is rounded up to whole frames, each of which has 9.9 ms to transmit in.
    lost_s = free.metrics.throughput - run.metrics.throughput
    assert lost_s == pytest.approx((frames_lost + 1) * 0.0099 if frames_lost else handoff_s)
    assert (run.metrics.handoffs, run.metrics.undecided_frames) == (1, frames_lost)
    assert run.metrics.report_bits == pytest.approx(96 * (1 - frames_lost / 100))


@pytest.mark.parametrize("name", ["energy", "tracked-energy"])
def test_a_handoff_longer_than_the_run_ends_all_use(name):
    scenario = SMALL.replace(traffic=[traffic.OnOff(0.2, 0.3)] * 2, policy=access.Bandit())
    model = sim.train(scenario, detector=name).frozen()
    run = sim.simulate(scenario.replace(detector=model, handoff_s=100), 60)
    assert run.metrics.handoffs == 1
    assert run.metrics.throughput < 0.03
    assert sim.plot.channel_use(run).get_ylim() == (-0.5, 1.5)


def test_sample_gives_what_the_center_receives_from_liars():
    scenario = SMALL.replace(attack=attacks.Liars((1,), "busy", claim_db=1))
    iq = sim.sample(scenario, 3000, busy=False)
    assert (abs(iq[:, 1]) ** 2).mean(axis=1) == pytest.approx(10**0.1, rel=1e-5)
    pfa = sim.sweep(scenario)["pfa"].item()
    assert sim.train(scenario).decide(iq).mean() == pytest.approx(
        pfa, abs=tolerance(pfa, 3000, 1e4)
    )


@pytest.mark.parametrize("policy", ["round-robin", "bandit"])
def test_a_longer_handoff_never_gives_more_throughput(policy):
    scenario = SMALL.replace(snr_db=0, traffic=[traffic.OnOff(0.2, 0.3)] * 2, policy=policy)
    result = sim.sweep(scenario, handoff_s=[0, 0.02, 0.049, 0.05, 0.1, 0.5], duration_s=2000)
    assert (result["throughput"].diff("handoff_s") <= 0.003).all()
    assert result["throughput"][1] < result["throughput"][0] - 0.02
    spent_s = result["handoffs"] * result["handoff_s"] + 2000 * result["throughput"]
    assert (spent_s < 2001).all()


def test_perfect_sensing_also_steers_the_policy():
    hopping = {
        "traffic": [traffic.OnOff()] * 3,
        "policy": access.RoundRobin(True),
        "handoff_s": 0.5,
    }
    scenario = SMALL.replace(snr_db=10, samples=10, **hopping)
    nearly_perfect = sim.simulate(scenario.replace(pfa=1e-5), 500).metrics
    assert sim.simulate(scenario, 500).metrics.throughput_perfect == pytest.approx(
        nearly_perfect.throughput, abs=0.01
    )


def test_an_emulator_fades_independently_of_the_primary():
    scenario = SMALL.replace(users=40, samples=20, snr_db=30, channel=channels.Rayleigh(0))
    run = sim.simulate(
        scenario.replace(attack=attacks.Emulator(1), traffic=traffic.Replay([(0, 1)], 2)), 2
    )
    (seen,) = run.observations()
    assert abs(np.corrcoef(seen.powers[:20].mean(0), seen.powers[20:].mean(0))[0, 1]) < 0.55


@pytest.mark.parametrize("signal", ["multi-component", signals.Tone(0.001)], ids=str)
def test_a_slow_real_signal_keeps_its_power_in_a_short_window(signal):
    scenario = SMALL.replace(users=2, samples=200, snr_db=60, real_samples=True, signal=signal)
    plain = sim.sample(scenario, 50)
    detuned = sim.sample(scenario.replace(receivers=sim.Receivers((2000, -2000))), 50)
    assert (detuned**2).mean(axis=2) == pytest.approx((plain**2).mean(axis=2), rel=0.01)


@pytest.mark.parametrize("rolloff", [0.25, 0.35, 1])
def test_root_raised_cosine_pulses_have_the_raised_cosine_spectrum(rolloff):
    waveforms = signals.SingleCarrier("16qam", 8, rolloff).samples(
        np.random.default_rng(0), 2000, 1024
    )
    taper = np.hanning(1024) / np.sqrt(np.sum(np.hanning(1024) ** 2))
    density = np.mean(abs(np.fft.fft(waveforms * taper)) ** 2, axis=0) / 8
    beyond = np.clip((8 * abs(np.fft.fftfreq(1024)) - (1 - rolloff) / 2) / rolloff, 0, 1)
    assert density == pytest.approx((1 + np.cos(np.pi * beyond)) / 2, rel=0.1, abs=0.005)
    assert np.mean(abs(waveforms) ** 2) == pytest.approx(1, abs=0.005)
