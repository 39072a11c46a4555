"""Fields of fields."""

import pytest
from helpers import SMALL

import simulator as sim
from simulator import attacks, channels, detectors, traffic
from simulator.network import Link


def test_a_nested_axis_is_numeric_and_equals_the_whole_field_s():
    scenario = SMALL.replace(link=Link(delay_s=0.001))
    nested = sim.sweep(scenario, link__loss=[0, 0.5], trials=500)
    whole = sim.sweep(scenario, link=[Link(loss, delay_s=0.001) for loss in (0, 0.5)], trials=500)
    assert nested["link__loss"].values.tolist() == [0, 0.5]
    assert nested["pd"].values.tolist() == whole["pd"].values.tolist()
    assert sim.plot.curves(nested, "pd", "link__loss").get_xlabel() == "Link loss"


def test_a_change_reaches_names_lists_and_stages():
    assert SMALL.replace(channel="rician", channel__k_db=3).channel == channels.Rician(3)
    changed = SMALL.replace(attack=["liars", "emulator"], attack__says="idle")
    assert changed.attack == (attacks.Liars(says="idle"), attacks.Emulator())
    changed = SMALL.replace(traffic=["on-off"] * 2, traffic__mean_busy_s=9)
    assert changed.traffic == (traffic.OnOff(mean_busy_s=9),) * 2
    changed = SMALL.replace(
        detector=detectors.Reputation(detectors.Fused(bits=2)), detector__bits=4
    )
    assert SMALL.replace(detector="vote-or", detector__k=2).detector.label == "vote(k=2)"
    assert SMALL.replace(link=Link(delay_s=0.01), link__loss=0.1).link == Link(0.1, 0, 0.01)
    assert changed.detector.label == "reputation(fused(bits=4))"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"link__los": [0]}, "link: los: .*Did you mean 'loss'"),
        ({"lnk__loss": [0]}, "lnk: .*Did you mean 'link'"),
        ({"link__loss": [0, 2]}, "at link__loss=2: link: loss"),
        ({"places__area_m": [10]}, "places: it is None"),
        ({"traffic__mean_busy_s": [1, 2]}, "no effect"),
    ],
)
def test_a_bad_one_is_refused_by_name(changes, message):
    with pytest.raises(ValueError, match=message):
        sim.sweep(SMALL, **changes)
