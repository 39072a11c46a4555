"""Tables 1-3 and figures 4-9 of the IG-DNN paper. docs/papers.md gives the settings.

python scenarios/ig_dnn_paper.py
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import simulator as sim
from simulator import detectors, theory
from simulator.detectors.neural import DNN


def spanning(low_db, high_db):
    """The paper trains and tests on one range of SNRs."""
    return {"snr_db": sim.Uniform(low_db, high_db), "train_snr_db": (low_db, high_db)}


def at(snr_db):
    return spanning(snr_db, snr_db)


scenario = sim.Scenario(
    users=2,
    samples=30_000,
    signal="multi-component",
    real_samples=True,
    snr_db=sim.Uniform(-18, -12),
)

NETWORKS = {
    "Table 1": {
        "1 hidden layer": (DNN((9,)), 90.6),
        "2 hidden layers": (DNN((9, 7)), 91.6),
        "3 hidden layers": (DNN(), 92.2),
        "4 hidden layers": (DNN((9, 7, 5, 3)), 91.9),
    },
    "Table 2": {
        "5-2-2": (DNN((5, 2, 2)), 91.3),
        "9-7-5": (DNN(), 92.0),
        "20-10-8": (DNN((20, 10, 8)), 91.4),
    },
    "Table 3": {"sigmoid": (DNN(activation="sigmoid"), 91.0), "tanh": (DNN(), 92.6)},
}


def tables(repeats):
    """Ten runs on 1,000 training sets and 100 test sets, as published, and on many more tests."""
    paper = scenario.replace(**spanning(-18, -12), own_boundary=True)
    print("| Table | Network | Published, % | 100 test sets | Their spread | 20,000 test sets |")
    print("| --- | --- | --- | --- | --- | --- |")
    for table, networks in NETWORKS.items():
        for name, (network, published) in networks.items():
            detector = detectors.Learned("geodesic", network, trials=500)
            few, many = (
                sim.sweep(paper, detector=detector, trials=n, repeats=repeats, seed=1)
                for n in (50, 10_000)
            )
            runs = 50 * (few["pd_by_repeat"] + 1 - few["pfa_by_repeat"])
            print(
                f"| {table} | {name} | {published} | {runs.mean():.1f} | "
                f"{runs.min():.0f} to {runs.max():.0f} | {100 * many['accuracy']:.1f} |"
            )


def best_accuracy(result):
    return 50 * (result["roc_pd"] + 1 - result["roc_pfa"]).max("level")


def rivals(trials):
    default = sim.sweep(scenario, own_boundary=True, trials=trials, seed=1)
    print(f"\nIG-DNN with default training, at its own boundary: {100 * default['accuracy']:.1f} %")
    studies = {
        "IG-DNN": scenario.replace(**spanning(-18, -12)),
        "MME on one window, as in the paper": scenario.replace(detector="mme", samples=3000),
        **{
            f"{name} on equal samples": scenario.replace(detector=name)
            for name in ("mme", "energy", "max-eigenvalue")
        },
    }
    result = sim.sweep(studies, trials=trials, seed=1)
    print("\n| Detector | Pd at Pfa 0.1 | Best accuracy, % |\n| --- | --- | --- |")
    for name in studies:
        point = result.sel(scenario=name)
        print(f"| {name} | {point['pd']:.3f} | {best_accuracy(point):.1f} |")
    pfa, snr_db = np.geomspace(1e-4, 0.5, 200)[:, None], np.linspace(-18, -12, 61)
    bound = theory.neyman_pearson_pd(snr_db, 30_000, pfa, users=2, real_samples=True).mean(axis=1)
    at_target = np.interp(0.1, pfa[:, 0], bound)
    accuracy = 50 * (bound + 1 - pfa[:, 0]).max()
    print(f"| Neyman-Pearson bound for a white signal | {at_target:.3f} | {accuracy:.1f} |")


def comparison(signal, span, rival_snr_db, learned, single):
    """As the paper compares, with its rivals on one window at one SNR, and on equal terms."""
    world = scenario.replace(signal=signal, **spanning(*span))
    ours = {name: world.replace(detector=name) for name in learned}
    one_window = world.replace(samples=3000, **at(rival_snr_db))
    paper = {make().label: one_window.replace(detector=make(**options)) for make, options in single}
    equal = {make().label: world.replace(detector=make()) for make, _ in single}
    return {"as in the paper": ours | paper, "on equal samples and SNRs": ours | equal}


def figures():
    clusters = [(detectors.IGFCM, {"windows": 1}), (detectors.MMEKMeans, {"windows": 1})]
    low = scenario.replace(**spanning(-21, -15))
    spans = [(-22, -16), (-20, -14), (-18, -12)]
    return {
        4: {"user counts": {f"{users} users": low.replace(users=users) for users in (2, 3, 5)}},
        5: {"SNR ranges": {f"{a} to {b} dB": scenario.replace(**spanning(a, b)) for a, b in spans}},
        6: comparison(
            "multi-component",
            (-20, -14),
            -14,
            ["ig-dnn", "mme-dnn", "dmm-dnn"],
            [(detectors.MME, {})],
        ),
        7: comparison("multi-component", (-20, -14), -17, ["ig-dnn"], clusters),
        8: comparison("am", (-18, -12), -15, ["ig-dnn"], clusters),
        9: comparison("am", (-16, -10), -13, ["ig-dnn"], clusters),
    }


def main(folder=Path("results"), trials=20_000, repeats=10):
    folder.mkdir(exist_ok=True)
    tables(repeats)
    rivals(trials)
    print("\n| Figure | Comparison | Pd at Pfa 0.1 |\n| --- | --- | --- |")
    for number, panels in figures().items():
        figure, axes = plt.subplots(
            1, len(panels), figsize=(5.4 * len(panels), 4.6), squeeze=False, layout="constrained"
        )
        for ax, (title, studies) in zip(axes[0], panels.items(), strict=True):
            result = sim.sweep(studies, trials=trials, seed=1)
            sim.plot.roc(result, ax=ax).set_title(f"Figure {number}, {title}")
            found = ", ".join(
                f"{name} {pd:.2f}" for name, pd in zip(studies, result["pd"].values, strict=True)
            )
            print(f"| {number} | {title} | {found} |")
        figure.savefig(folder / f"ig_dnn_figure_{number}.png")
        plt.close(figure)


if __name__ == "__main__":
    main()
