"""The command and the plots."""

import json
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import SMALL
from PIL import Image

import simulator as sim
from simulator import plot, theory
from simulator.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line):
        main(line.split())
        return capsys.readouterr().out

    return call


def test_run_prints_a_table_and_plots(command, tmp_path):
    printed = command("run")
    metrics = sim.simulate(sim.Scenario()).metrics
    assert re.search(rf"Idle time put to use +{100 * metrics.hole_utilization:.1f} %", printed)
    assert f"{1000 * metrics.detection_delay_s:.3g} ms" in printed
    assert "packet" not in printed and len(printed.splitlines()) < 15
    assert "hole_utilization" in command("run --all-metrics")
    assert Image.open(tmp_path / "run.png").width > 1000


def test_flags_override_a_file_and_json_is_all_that_prints(command, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import simulator as s\nprint('hello')\nscenario = s.Scenario(users=2, detector='energy')"
    )
    printed = json.loads(
        command(
            "run mine.py --snr-db -18 -17 --duration-s 30 --seed 4 --json --out t.nc --save-model m.npz"
        )
    )
    run = sim.simulate(sim.Scenario(users=2, detector="energy", snr_db=(-18, -17)), 30, 4)
    assert (printed["pd"], printed["interference"]) == (run.metrics.pd, run.metrics.interference)
    assert sim.load("t.nc").identical(run.trace)
    assert (
        json.loads(command("run mine.py --detector m.npz --duration-s 0.05 --json"))[
            "detection_delay_s"
        ]
        is None
    )


def test_flags_build_a_network(command):
    flags = "--detector fused --bits 2 --users 6 --samples 200 --snr-db -8 --clusters 2 --speed-mps 3 --shadowing-db 2 --licensed-channels 3 --policy bandit --mac aloha --packets-per-s 4 --link-loss 0.1 --liars 1 --duration-s 10"
    scenario = sim.Scenario(
        detector=sim.detectors.Fused(bits=2),
        users=6,
        samples=200,
        snr_db=-8,
        cooperation=sim.network.Clusters(2),
        mobility=sim.mobility.RandomWaypoint(3),
        places=sim.Places(shadowing_db=2),
        traffic=["on-off"] * 3,
        policy="bandit",
        mac="aloha",
        demand=sim.demand.Poisson(4),
        link=sim.network.Link(loss=0.1),
        attack=sim.attacks.Liars(1),
    )
    delay_s = sim.simulate(scenario, 10).metrics.packet_delay_s
    assert json.loads(command(f"run {flags} --json"))["packet_delay_s"] == delay_s
    assert re.search(rf"Mean packet delay +{delay_s:.2f} s", command(f"run {flags}"))
    rows = json.loads(command(f"sweep {flags.replace('--liars 1', '--liars 0 1')} --json"))
    assert [row["attack__users"] for row in rows] == [0, 1]


def test_a_sweep_over_time_shows_the_harm_beside_the_gain(command):
    from simulator.cli.outputs import draw_sweep

    rows = json.loads(command("sweep --detector energy --licensed-channels 1 3 --duration-s 5 --json --plot p.png"))  # fmt: skip
    assert [row["licensed_channels"] for row in rows] == [1, 3]
    result = sim.sweep(SMALL, mac=["aloha", "csma"], demand="poisson", duration_s=5)
    axes = draw_sweep(plot, result).axes
    assert [ax.get_ylabel().split()[0] for ax in axes] == ["Detection", "Interference", "Hole", "Mean"]  # fmt: skip
    assert axes[0].lines[0].get_linestyle() == "None"


def test_motion_alone_adds_no_shadowing(command):
    assert "Places(shadowing_db=0)" in command("run --detector energy --speed-mps 1 --duration-s 1")


def test_a_flag_keeps_the_rest_of_the_part_that_it_changes(command, tmp_path):
    (tmp_path / "mine.py").write_text("import simulator as s\nscenario = s.Scenario(detector='energy', demand=s.demand.Poisson(airtime_s=0.3))")  # fmt: skip
    assert "Poisson(packets_per_s=2, airtime_s=0.3)" in command("run mine.py --packets-per-s 2")


def test_sweep(command):
    rows = json.loads(
        command(
            "sweep --users 2 3 --snr-db -20 -15 --detector mme energy --trials 500 --json --plot p.pdf"
        )
    )
    result = sim.sweep(
        sim.Scenario(), users=[2, 3], snr_db=[-20, -15], detector=["mme", "energy"], trials=500
    )
    assert [row["pd"] for row in rows] == result["pd"].values.ravel().tolist()
    assert "throughput" in command(
        "sweep --uncertainty-db 0 1 --detector energy --duration-s 10 --plot p.png"
    )


def test_scan_and_a_recorded_primary(command):
    sim.record(
        SMALL.replace(users=1, snr_db=10, traffic=sim.traffic.Replay([(0.2, 0.3)], 0.4)),
        "made",
        0.4,
    )
    assert "at the floor" in command("scan made.sigmf-meta")
    printed = json.loads(command("scan made.sigmf-meta --noise 0:150000 --out found.csv --json"))
    assert (printed["bursts_found"], printed["idle_stretches"][0]["status"]) == (1, "hole")
    assert json.loads(command("run --signal made.sigmf-meta --json"))["independent_busy"] == 26


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run --users 0", "users: must be"),
        ("run --detector enrgy", "Did you mean 'energy'"),
        ("run absent.py", "absent.py: there is no such file"),
        ("run --plot run.txt", "must end in"),
        ("sweep --users 1 2 --detector mme", "at users=1"),
        ("run --pd 0.9 --pfa 0.2", "either --pd or --pfa"),
        ("run --clusters 2 --cooperation alone", "leave out --cooperation"),
        ("run --licensed-channels 0", "--licensed-channels"),
        ("run --bits 2", '"fused"'),
        ("run --liars 9", "9 liars"),
        ("run --clusters 0", "--clusters"),
        ("explore --port 70000", "port"),
        ("scan absent.cu8", "no such file"),
        ("leaderboard --condition whte", "'white'"),
    ],
)
def test_a_refusal_is_one_line(command, capsys, line, cause):
    with pytest.raises(SystemExit, match="2"):
        command(line)
    message = capsys.readouterr().err
    assert cause in message
    assert message.count("\n") == 1


def test_every_model_is_listed(command):
    listing = command("list")
    assert all(name in listing for name in [*sim.detectors.CATALOG, *sim.signals.CATALOG])


def test_importing_loads_nothing_heavy():
    heavy = {"torch", "sklearn", "numba", "matplotlib", "xarray", "scipy", "networkx", "panel"}
    code = f"import sys, simulator.cli; print({heavy} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "set()\n"
    )


@pytest.mark.parametrize(
    ("extra", "library", "code"),
    [
        ("explore", "panel", "sim.explore()"),
        ("explore", "panel", "main(['explore'])"),
        ("rl", "gymnasium", "sim.envs"),
        ("emd", "PyEMD", "sim.Scenario(detector='ig-emd')"),
    ],
)
def test_a_missing_extra_names_itself(extra, library, code):
    start = f"import sys; sys.modules[{library!r}] = None; import simulator as sim; from simulator.cli import main"
    failed = subprocess.run([sys.executable, "-c", f"{start}; {code}"], capture_output=True, text=True)  # fmt: skip
    assert f'pip install ".[{extra}]"' in failed.stderr.splitlines()[-1]


def test_legends_stay_inside_the_axes_that_a_plot_is_given(tmp_path):
    result = sim.sweep(SMALL, users=range(1, 11), snr_db=[-12, -9], trials=100)
    network = SMALL.replace(places=sim.Places(), primaries=[sim.Primary((0, 0), protected_m=200)])
    run = sim.simulate(network, 3)
    sim.record(SMALL.replace(users=1, snr_db=9), tmp_path / "made", 0.1)
    figure, axes = plt.subplots(6, 2, figsize=(11, 19))
    axes = list(axes.flat)
    plot.timeline(run, axes[:5])
    plot.channel_use(run, axes[5])
    plot.hole_map(run, axes[6])
    plot.network_map(run, axes[7])
    plot.pd_vs_snr(result, axes[8])
    plot.roc(result.sel(snr_db=-9), axes[9])
    plot.manifold(SMALL, axes[10])
    plot.spectrogram(sim.scan(tmp_path / "made.sigmf-meta"), axes[11])
    figure.savefig(tmp_path / "all.png")
    for place, ax in enumerate(axes):
        corners = ax.get_legend().get_window_extent().corners()
        assert all(ax.get_window_extent().contains(*corner) for corner in corners), place
    assert {ax.get_xlim() for ax in axes[:5]} == {(0, 3)}
    assert all(axes[7].viewLim.contains(*place_m) for place_m in run.drop.users_m)


def test_the_states_of_a_user_differ_in_grey():
    from simulator.plot.usage import STATE_COLOURS

    greys = STATE_COLOURS(np.arange(STATE_COLOURS.N))[:, :3] @ [0.299, 0.587, 0.114]
    assert np.diff(np.sort(greys)).min() > 0.12


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_plots_of_a_sweep_show_its_numbers():
    result = sim.sweep(SMALL, users=[2, 3], snr_db=[-9, -15, -12], trials=1000)
    _, own = plt.subplots()
    assert (
        plot.pd_vs_snr(
            result, ax=own, theory={"$exact": lambda snr: theory.energy_pd(snr, 400, 0.1)}
        )
        is own
    )
    assert legend(own) == ["2 users", "3 users", r"\$exact"]
    assert np.array_equal(
        own.lines[1].get_ydata(), result["pd"].sel(users=3, snr_db=[-15, -12, -9])
    )
    assert len(legend(plot.pd_vs_users(result))) == 3
    assert len(legend(plot.roc(result))) == 6
    assert np.array_equal(plot.heatmap(result).images[0].get_array(), result["pd"])
    point = result.sel(users=2, snr_db=-12)
    assert (
        plot.confusion_matrix(point).texts[0].get_text().startswith(str(point["detections"].item()))
    )
    with pytest.raises(ValueError, match="pick one users"):
        plot.confusion_matrix(result)


@pytest.mark.parametrize("frames", [1, 100, 100_000])
def test_the_timeline_stays_light_at_any_length(frames):
    run = sim.simulate(SMALL.replace(snr_db=-12, link=sim.network.Link(loss=0.5)), frames * 0.05)
    figure = plot.timeline(run)
    figure.canvas.draw()
    assert max(len(line.get_xdata()) for ax in figure.axes for line in ax.lines) <= 2500
    if frames == 100:
        marked = {line.get_label(): len(line.get_xdata()) for line in figure.axes[2].lines}
        assert (marked["false alarm"], marked["miss"]) == (
            run.metrics.false_alarms,
            run.metrics.busy_frames - run.metrics.detections,
        )


def test_the_chart_of_the_manifold_keeps_geodesic_distance():
    from simulator.plot.features import Chart

    chart, iq = Chart(SMALL, 200, 0), sim.sample(SMALL, 5).astype(complex)
    points, mean = (
        iq @ iq.conj().swapaxes(1, 2) / 400,
        np.linalg.inv(chart.whitener.conj().T @ chart.whitener),
    )
    assert np.hypot(*chart.place(points)) == pytest.approx(sim.manifold.distance(points, mean))


@pytest.mark.parametrize("name", ["energy", "ig-dnn", "anderson-darling"])
def test_a_run_saves_as_a_movie(tmp_path, name):
    scenario = SMALL.replace(detector=name, places=sim.Places(), traffic=[sim.traffic.OnOff()] * 2)
    plot.animate(sim.simulate(scenario, 0.3), tmp_path / "run.gif")
    assert Image.open(tmp_path / "run.gif").n_frames == 6


def test_users_text_stays_text_in_a_notebook():
    scenario = SMALL.replace(detector=sim.detectors.Custom(np.sum, name="<script>"))
    assert "&lt;script&gt;" in scenario._repr_html_()


def test_a_failure_in_the_user_s_file_names_its_line(command, capsys, tmp_path):
    source = "import simulator as s\ndef f(p):\n    return p.mean(axis=2)\nscenario = s.Scenario(detector=s.detectors.Custom(f, 'powers'))"
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(SystemExit):
        command("run mine.py")
    assert "mine.py, line 3: axis 2" in capsys.readouterr().err


def test_the_complementary_roc_shows_misses_and_pdfs_have_no_type_3_fonts(tmp_path):
    result = sim.sweep(sim.Scenario(detector="energy", snr_db=-18))
    ax = sim.plot.roc(result, complementary=True, theory={"half": lambda pfa: 0.75})
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert ax.lines[0].get_xydata()[0] == pytest.approx(
        [result["pfa"].item(), 1 - result["pd"].item()]
    )
    assert set(ax.lines[-1].get_ydata()) == {0.25}
    ax.figure.savefig(tmp_path / "roc.pdf")
    content = (tmp_path / "roc.pdf").read_bytes()
    assert b"/FontFile2" in content and b"/Type3" not in content
