"""What does Subband lose on signals that it was not trained on?

python scenarios/unseen_signals.py
"""

from pathlib import Path

import simulator as sim
from simulator.core.display import markdown_table
from simulator.signals import AM, OFDM, Gaussian, Mix, Shifted, SingleCarrier, Tone

ANYWHERE = sim.Uniform(-0.5, 0.5)
BROAD = Mix(
    [
        Gaussian(),
        OFDM(),
        *(Shifted(s, ANYWHERE) for s in (OFDM(), OFDM(used=16), OFDM(used=4), Tone())),
    ]
)
CENTRED = Mix([Gaussian(), OFDM(), OFDM(used=4)])
UNSEEN = {
    "16-QAM OFDM, 30 subcarriers, at 0.31": Shifted(OFDM("16qam", used=30), 0.31),
    "OFDM, 8 subcarriers, at −0.2": Shifted(OFDM(used=8), -0.2),
    "OFDM, twice oversampled": OFDM(oversampling=2),
    "full-band OFDM": OFDM(used=64, oversampling=1),
    "BPSK, 8 samples a symbol": SingleCarrier("bpsk", 8),
    "AM": AM(),
}

scenario = sim.Scenario(detector="subband", signal=BROAD, snr_db=-21)


def main(unseen=UNSEEN, trials=2000, folder=Path("results")):
    folder.mkdir(exist_ok=True)
    models = ["subband", *(sim.train(scenario, signal=mix, seed=1) for mix in (BROAD, CENTRED))]
    result = sim.sweep(
        scenario,
        signal=list(unseen.values()),
        detector=models,
        snr_db=range(-28, -17),
        trials=trials,
        seed=1,
        jobs=-1,
    )
    rows = [
        [name, f"{own:.1f}", f"{broad - own:.1f}", f"{centred - own:.1f}"]
        for name, (own, broad, centred) in zip(unseen, sim.snr_for_pd(result).values, strict=True)
    ]
    print(
        markdown_table(
            ["Signal", "Trained on it, dB", "Loss, broad mix", "Loss, centred mix"], rows
        )
    )
    trained_on = ["trained on the signal", "on the broad mix", "on the centred mix"]
    needed = sim.snr_for_pd(result).assign_coords(signal=list(unseen), detector=trained_on)
    ax = sim.plot.curves(needed.to_dataset(), "needed_snr_db", "signal")
    ax.set(xlabel="", ylabel="SNR for Pd 0.9 at Pfa 0.1 (dB)")
    ax.figure.savefig(folder / "unseen_signals.png")


if __name__ == "__main__":
    main()
