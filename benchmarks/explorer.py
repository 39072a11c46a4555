"""Print how long the explorer takes to show a change of SNR, in Chromium.

python benchmarks/explorer.py [SCREENSHOT.png]
"""

import re
import shutil
import statistics
import subprocess
import sys
import time

from playwright.sync_api import sync_playwright

from simulator.core.display import markdown_table

CASES = [("ig-dnn", "nothing"), ("subband", "nothing"), ("ig-dnn", "energy")]
MOVES = 9


def wait_for(page, css_class, text):
    page.locator(f".{css_class}", has_text=text).first.wait_for(timeout=300_000)


def seconds_of_a_move(page, snr_db):
    """Until the metrics have changed, and until every plot has."""
    start = time.perf_counter()
    page.get_by_role("slider").nth(1).press("ArrowLeft")
    code = page.locator(".python").first
    while f"snr_db={snr_db:g}" not in code.locator("pre").inner_text():
        pass
    first = time.perf_counter() - start
    while page.locator(".status pre").inner_text() != "Ready":
        pass
    return first, time.perf_counter() - start


def rows(page, address):
    for detector, rival in CASES:
        page.goto(address)
        page.get_by_label("Detector").select_option(detector)
        page.get_by_label("Compare with").select_option(rival)
        page.wait_for_timeout(1000)
        wait_for(page, "status", "Ready")
        if sys.argv[1:]:
            page.screenshot(path=sys.argv[1], full_page=True)
        moves = [seconds_of_a_move(page, -16 - step / 2) for step in range(1, MOVES + 1)]
        medians = [f"{statistics.median(x):.2f}" for x in zip(*moves, strict=True)]
        yield [detector if rival == "nothing" else f"{detector} beside {rival}", *medians]


if __name__ == "__main__":
    command = [sys.executable, "-m", "simulator", "explore", "--no-browser"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        address = re.search(r"http://localhost:\d+", server.stdout.readline())[0]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1100, "height": 800})
            measured = list(rows(page, address))
        print(markdown_table(["Detectors", "The metrics, s", "All plots, s"], measured))
    finally:
        server.terminate()
