"""Draw the manual's pictures again, and run the notebooks so that they show their output.

    python docs/pictures.py [PAGE.md | NOTEBOOK.ipynb ...]

A picture that directly follows an example is what that example draws. All pages take about an hour,
nearly all of it for the gallery.
"""

import contextlib
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
from nbclient import NotebookClient
from PIL import Image

import simulator as sim

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
EXAMPLE = re.compile(r"```(python|sh)\n(.*?)```(?:\s*!\[[^]]*]\(pictures/([^)]+)\))?", re.DOTALL)


def keep(drawn, name):
    """With few colours, a picture takes a third of the room."""
    picture = Image.open(drawn).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(DOCS / "pictures" / name, optimize=True)


def draw_page(page):
    names = {"__name__": "__main__"}
    for language, code, picture in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(code, names)
            if picture:
                plt.savefig(picture)
                keep(picture, picture)
            plt.close("all")
        elif picture and re.fullmatch(r"python scenarios/\w+\.py\s*", code):
            subprocess.run([sys.executable, ROOT / shlex.split(code)[1]], check=True)
            keep(Path("results") / picture, picture)


def draw_movie():
    scenario = sim.Scenario(snr_db=-15, traffic=sim.traffic.OnOff(0.8, 0.8))
    run = sim.simulate(scenario, duration_s=5, seed=2)
    sim.plot.animate(run, DOCS / "pictures" / "run.gif", frames=100, fps=8)


def run_notebook(path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, record_timing=False).execute()
    for cell in notebook.cells:  # a progress bar would only show how fast this machine is
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    nbformat.write(notebook, path)


if __name__ == "__main__":
    every = [DOCS / "index.rst", *DOCS.glob("*.md"), *ROOT.glob("notebooks/*.ipynb")]
    for path in [Path(name).resolve() for name in sys.argv[1:]] or every:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            {".md": draw_page, ".ipynb": run_notebook, ".rst": lambda _: draw_movie()}[path.suffix](
                path
            )
