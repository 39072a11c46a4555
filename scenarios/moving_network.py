"""What does cooperation do for a moving network's delay, and for the primaries?

python scenarios/moving_network.py
"""

from pathlib import Path

import simulator as sim
from simulator import access, demand, mac, mobility, network

corners_m = [(x, y) for x in (-1200, 1200) for y in (-1200, 1200)]
scenario = sim.Scenario(
    users=60,
    detector="vote-or",
    places=sim.Places(area_m=5000),
    primaries=[
        sim.Primary(place_m, n % 3, protected_m=1500) for n, place_m in enumerate(corners_m)
    ],
    mobility=mobility.RandomWaypoint(speed_mps=1.5),
    cooperation=network.Clusters(12),
    policy=access.Myopic(),
    mac=mac.CSMA(range_m=700),
    demand=demand.Poisson(packets_per_s=2, airtime_s=0.05),
)


def main(folder=Path("results"), drops=10):
    folder.mkdir(exist_ok=True)
    ways = ["alone", network.Neighbours(700, most=5), network.Clusters(12)]
    result = sim.sweep(scenario, cooperation=ways, duration_s=120, drops=drops, seed=1)
    names = ["pd", "interference", "packet_delay_s", "packet_delay_p95_s", "drop_rate"]
    print(result[names].to_dataframe().round(3).to_string())
    run = sim.simulate(scenario, duration_s=120, seed=1)
    sim.plot.hole_map(run).figure.savefig(folder / "moving_network.png")
    sim.plot.user_timelines(run, stop_s=20).savefig(folder / "moving_network_users.png")
    return result


if __name__ == "__main__":
    main()
