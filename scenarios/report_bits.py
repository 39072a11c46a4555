"""How much SNR does each bit of a report save, on a clean link and on one that fades?

python scenarios/report_bits.py
"""

from pathlib import Path

import simulator as sim
from simulator.detectors import Fused
from simulator.network import Link

scenario = sim.Scenario(detector=Fused(bits=3), snr_db=-18)


def main(folder=Path("results"), trials=100_000):
    folder.mkdir(exist_ok=True)
    links = {"clean link": scenario, "link at 10 dB": scenario.replace(link=Link(snr_db=10))}
    study = {"snr_db": range(-19, -14), "trials": trials, "seed": 1}
    result = sim.sweep(links, detector__bits=[1, 2, 3, 4, 6], **study)
    ends = {"needed_snr_db": "pd", "needed_snr_db_low": "pd_high", "needed_snr_db_high": "pd_low"}
    needed = result.assign({name: sim.snr_for_pd(result, 0.9, of) for name, of in ends.items()})
    needed = needed[list(ends)].rename(detector__bits="bits")
    exact_db = sim.snr_for_pd(sim.sweep(scenario, detector="energy", **study)).item()
    print(needed["needed_snr_db"].to_pandas().round(2), f"\nunquantised: {exact_db:.2f} dB")
    exact = {"unquantised, clean link": lambda bits: exact_db}
    ax = sim.plot.curves(needed, "needed_snr_db", "bits", theory=exact)
    ax.set(xlabel="Bits in a report", ylabel="SNR for Pd 0.9 at Pfa 0.1 (dB)")
    ax.figure.savefig(folder / "report_bits.png")
    return needed["needed_snr_db"] - exact_db


if __name__ == "__main__":
    main()
