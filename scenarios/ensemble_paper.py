"""The ensemble paper's tables, and its figures 4-5 and 8-16. docs/papers.md gives the settings.

python scenarios/ensemble_paper.py
"""

import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import simulator as sim
from simulator import noise, plot, signals
from simulator.core.display import markdown_table

MODULATIONS = {name: signals.OFDM(name) for name in ("bpsk", "qpsk", "16qam", "64qam")}
scenario = sim.Scenario(
    users=1,
    samples=2048,
    signal=signals.Mix(list(MODULATIONS.values())),
    snr_db=sim.Uniform(-15, -5),
    detector="cyclic-adaboost",
    pfa=0.027,
)
PUBLISHED = {"cyclic-adaboost": (932, 973), "cyclic-svm": (876, 967)}
"""Detected and rejected, of 1,000 each."""


def measures(models, trials):
    """Both classifiers at the paper's Pfa, beside what its confusion matrices imply."""
    result = sim.sweep(scenario, detector=models, trials=trials, seed=1)
    detected, rejected = np.transpose(list(PUBLISHED.values()))
    counts = {"detections": detected, "false_alarms": 1000 - rejected, "auc": [np.nan] * 2}
    published = result.assign({k: ("detector", v) for k, v in counts.items()}).assign(
        busy_trials=1000, idle_trials=1000
    )
    ours, theirs = sim.confusion(result), sim.confusion(published)
    rows = [
        [
            name.replace("_", " "),
            *(f"{x[name][n]:.4f}".replace("nan", "") for n in (0, 1) for x in (theirs, ours)),
        ]
        for name in list(ours)[4:]
    ]
    print(
        markdown_table(["Measure", "AdaBoost, published", "ours", "SVM, published", "ours"], rows)
    )
    return result


def times(models):
    """The classifiers alone, on the same features: 2,000 trials to fit and to predict."""
    from simulator.detectors.observation import Observation

    busy, stage, rows = np.arange(2000) % 2 == 1, models[0].base.features, []
    features = stage(stage.report(Observation.of(sim.sample(scenario, 2000, busy))), None)
    standard = (features - features.mean(axis=0)) / features.std(axis=0)
    for model in models:
        classifier, start = model.base.classifier, time.perf_counter()
        weights = classifier.fit(standard, busy, np.random.default_rng(0), "cpu")
        fitted = time.perf_counter()
        classifier.score(weights, standard)
        rows.append(
            [model.label, f"{fitted - start:.2f}", f"{2000 / (time.perf_counter() - fitted):,.0f}"]
        )
    print("\n" + markdown_table(["Classifier", "Training, s", "Predictions a second"], rows))


def robustness(trials):
    noises = [noise.Gaussian(), noise.Gaussian(uncertainty_db=1)]
    result = sim.sweep(
        scenario, detector=[*PUBLISHED, "energy"], noise=noises, trials=trials, seed=1
    )
    rows = [
        [row["detector"].item(), *(f"{100 * x:.1f}" for x in row.values)]
        for row in result["accuracy"]
    ]
    print("\n" + markdown_table(["Accuracy, %", "Known noise", "±1 dB"], rows))


def main(folder=Path("results"), trials=10_000):
    folder.mkdir(exist_ok=True)

    def save(number, ax, title):
        ax.set_title(f"Figure {number}: {title}")
        ax.figure.savefig(folder / f"ensemble_figure_{number}.png")
        plt.close(ax.figure)

    adaboost, svm = (sim.train(scenario, detector=name, seed=1) for name in PUBLISHED)
    result = measures([adaboost, svm], trials)
    times([adaboost, svm])
    robustness(trials)
    for number, snr_db in ((4, 60), (5, -10)):
        iq = sim.sample(scenario.replace(signal=MODULATIONS["qpsk"], snr_db=snr_db, samples=16_384))
        save(
            number,
            plot.cyclic_spectrum(iq),
            "QPSK OFDM" + (f" at {snr_db} dB" if snr_db < 0 else ", clean"),
        )
    for number, name in ((8, "cyclic-adaboost"), (9, "cyclic-svm")):
        save(number, plot.confusion_matrix(result.sel(detector=name)), name)

    def sweep(signal=scenario.signal, **axes):
        return sim.sweep(
            scenario,
            **{"detector": adaboost, "pfa": 0.1, **axes},
            signal=signal,
            trials=trials // 5,
            seed=1,
        )

    qam, snrs = MODULATIONS["64qam"], range(-18, 1)
    save(10, plot.pd_vs_snr(sweep(qam, snr_db=snrs, pfa=[0.01, 0.05, 0.1])), "64-QAM")
    save(11, plot.roc(sweep(snr_db=[-15, -12, -10])), "all four modulations")
    for number, name in ((12, "64qam"), (13, "qpsk")):
        save(number, plot.roc(sweep(MODULATIONS[name], snr_db=[-18, -15, -12, -10])), name.upper())
    save(14, plot.roc(sweep(snr_db=-15, detector=[adaboost, svm, "energy"])), "-15 dB")
    three = ["cyclic-adaboost", "crest-factor", "energy"]
    save(15, plot.roc(sweep(snr_db=-12, detector=three)), "-12 dB")
    last = sweep(qam, snr_db=snrs, detector=three, noise=[noise.Gaussian(), noise.Gaussian(1)])
    save(16, plot.pd_vs_snr(last.assign_coords(noise=["known noise", "±1 dB"])), "64-QAM, Pfa 0.1")
    needed = zip(sim.snr_for_pd(last, 0.9), (-13, -10, -3), strict=True)
    rows = [
        [row["detector"].item(), published, *(f"{x:.1f}" for x in row.values)]
        for row, published in needed
    ]
    print(
        "\n"
        + markdown_table(
            ["SNR in dB", "Published, for equal Pd", "Pd 0.9, known noise", "Pd 0.9, ±1 dB"], rows
        )
    )


if __name__ == "__main__":
    main()
