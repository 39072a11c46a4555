"""The explorer: its choices as Python, and its page in a real browser."""

import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import param
import psutil
import pytest
from helpers import SMALL
from playwright.sync_api import expect, sync_playwright

import simulator as sim
from simulator.explorer.choices import Choices
from simulator.explorer.controls import Controls
from simulator.explorer.views import Views

NETWORK = SMALL.replace(users=4, cooperation=sim.network.Clusters(2), demand="poisson")
FILE = """
import simulator as sim

def total(powers):
    return powers.sum(axis=1)

detector = sim.detectors.Custom(total, "powers", name="<b>mine</b>")
scenario = sim.Scenario(users=2, samples=500, snr_db=-12, detector=detector)
"""


@pytest.mark.parametrize(
    ("scenario", "changes", "rival"),
    [
        (SMALL, {"snr_db": -11.5, "users": 4, "channel": "rayleigh", "pfa": 0.05}, "mme"),
        (NETWORK, {"samples": 200}, None),
    ],
    ids=["one group", "a network"],
)
def test_the_python_on_the_page_gives_the_page_s_numbers(scenario, changes, rival):
    views = Views()
    shown = dict(views.of(Choices(scenario, "scenario", 3, changes, rival)))
    names = {"scenario": scenario}
    exec(shown["python"], names)
    assert names["run"].metrics == shown["runs"][-1].metrics
    assert names["result"].equals(views._curve)
    assert all(getattr(names["chosen"], x) != getattr(scenario, x) for x in changes)


def test_only_a_change_of_snr_keeps_the_curve():
    views = Views()
    choices = Choices(SMALL, "scenario", 0)
    curves = []
    for changes in ({}, {"snr_db": -5}, {"snr_db": -5, "users": 5}):
        list(views.of(replace(choices, changes=changes)))
        curves.append(views._curve)
    assert curves[0] is curves[1]
    assert (curves[2]["pd"] > curves[1]["pd"]).any()


def test_untouched_controls_change_nothing_of_an_unusual_scenario():
    channel = sim.channels.Rician(k_db=2)
    scenario = SMALL.replace(users=13, samples=333, snr_db=sim.Uniform(-9.3, -2), pd=0.9, channel=channel)  # fmt: skip
    controls = Controls(Choices(scenario, "scenario", 0))
    assert controls.choices().scenarios() == [scenario]
    assert [menu.value for menu in controls.menus.values()] == ["energy", "gaussian", "as given: Rician(k_db=2)", "gaussian"]  # fmt: skip


def test_the_snr_stays_at_its_slider_in_a_scenario_in_dbm():
    scenario = sim.Scenario(detector="energy", noise_figure_db=7, received_dbm=-120)
    controls = Controls(Choices(scenario, "scenario", 0))
    with param.edit_constant(controls.sliders["sample_rate_hz"]):
        controls.sliders["sample_rate_hz"].value_throttled += 1
    (changed,) = controls.choices().scenarios()
    assert (changed.sample_rate_hz, changed.snr_db) == (2e6, pytest.approx(scenario.snr_db))


def test_a_notebook_gets_the_first_view_at_once():
    import panel

    layout = sim.explore(SMALL, seed=2)
    pd = sim.simulate(SMALL, 20, seed=2).metrics.pd
    assert any(f"{100 * pd:.1f} %" in (x.object or "") for x in layout.select(panel.pane.HTML))
    assert sum(bool(x.object) for x in layout.select(panel.pane.PNG)) == 3


@contextmanager
def served(folder):
    (folder / "mine.py").write_text(FILE)
    # A job in the background ignores Ctrl+C, and so would this child of it.
    code = "from signal import *; signal(SIGINT, default_int_handler); from simulator.cli import main; main()"
    command = [sys.executable, "-c", code, "explore", "mine.py", "--no-browser"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://localhost:\d+", process.stdout.readline())[0]
        finally:
            process.kill()


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1200, "height": 1500})


def test_the_page_in_a_browser(page, tmp_path):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    with served(tmp_path) as (process, address):
        listening = [x for x in psutil.Process(process.pid).net_connections() if x.status == "LISTEN"]  # fmt: skip
        assert {x.laddr.ip for x in listening} == {"127.0.0.1"}
        page.goto(address)
        status, metrics, python = (page.locator(f".{x}").first for x in ("status", "metrics", "python"))  # fmt: skip
        expect(status).to_contain_text("Ready")
        expect(metrics).to_contain_text("<b>mine</b>")
        expect(page.locator("img:visible")).to_have_count(3)

        page.get_by_role("slider").nth(1).press("ArrowRight")
        expect(python).to_contain_text("replace(snr_db=-11.5)")
        same = sim.Scenario(users=2, samples=500, snr_db=-11.5, detector="energy")
        expect(metrics).to_contain_text(f"{100 * sim.simulate(same, 20).metrics.pd:.1f} %")

        page.get_by_label("Compare with").select_option("ig-dnn")
        expect(status).to_contain_text(re.compile("Training|Learning|Calibrating"))
        expect(page.locator("progress")).to_be_visible()
        expect(page.locator(".metrics").nth(1)).to_contain_text("ig-dnn")
        expect(status).to_contain_text("Ready")
        expect(page.locator("img:visible")).to_have_count(4)
        assert max(x.bounding_box()["x"] for x in page.locator("img").all()) < 600
        page.screenshot(path=tmp_path / "two.png")

        page.get_by_role("slider").first.press("ArrowLeft")
        expect(page.locator(".bk-slider-title").first).to_have_text("Users: 1")
        page.get_by_label("Compare with").select_option("mme")
        expect(page.locator(".refusal")).to_contain_text(re.compile("mme.*2"))
        expect(page.locator("img:visible")).to_have_count(0)
        page.screenshot(path=tmp_path / "refused.png")

        page.get_by_label("Compare with").select_option("nothing")
        expect(status).to_contain_text("Ready")
        expect(page.locator(".refusal")).to_be_hidden()
        expect(page.locator("img:visible")).to_have_count(3)

        page.get_by_label("Compare with").select_option("detectnet")  # which trains for minutes
        expect(status).to_contain_text(re.compile("Training|Learning"))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert [
        url for url in requested if not url.startswith((address, f"blob:{address}", "data:"))
    ] == []
