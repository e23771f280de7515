"""Makes the manual's pictures, and the output that the tutorials quote: python docs/figures/make.py

Each tutorial is run as it is written. A `text` block that follows an example is replaced by what the example
printed, and each picture that the tutorial saves and shows is copied here.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import omicmr

FIGURES = Path(__file__).resolve().parent
EXAMPLE = re.compile(r"^(```(sh|python)\n(.*?)^```\n)(\n```text\n.*?^```\n)?", re.MULTILINE | re.DOTALL)
COLUMNS = "100"


def keep(picture, name):
    """A palette makes the file a third of the size."""
    image = Image.open(picture).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        FIGURES / name, optimize=True
    )


def run_tutorial(page):
    namespace = {}

    def run(example):
        whole, language, code, quoted = example.groups()
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if language == "python":
                exec(code, namespace)
            for line in code.replace("\\\n", " ").splitlines() * (language == "sh"):
                words = [sys.executable, "-m", *shlex.split(line, comments=True)]
                print(subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout, end="")
        # The notes of an analysis would bury its findings.
        output = re.sub(r"(?s)^(Of .*?\n)\nTables: .*", r"\1...\n", printed.getvalue())
        lines = "".join(f"{line.rstrip()}\n" for line in output.splitlines())
        return whole + f"\n```text\n{lines}```\n" * bool(quoted)

    text = EXAMPLE.sub(run, page.read_text("utf-8"))
    page.write_text(text, "utf-8")
    for name in re.findall(r"\]\(\.\./figures/(.*?\.png)\)", text):
        keep(name, name)


def draw_overview(demo):
    figure = Figure((10.5, 3.9), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(6, 4))
    omicmr.load(demo / "cis").plot_locus("PROT1A", "heart_disease", rivals=1, into=left)
    omicmr.load(demo / "bma").plot_mips(top=14, into=right)
    left.suptitle("omicmr cis: which gene of the locus is causal?", fontsize=9, fontweight="bold")
    right.suptitle("omicmr bma: which metabolites are causal?", fontsize=9, fontweight="bold")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=170)
    keep(picture, "overview.png")


def main(pages):
    os.environ["COLUMNS"] = COLUMNS
    with tempfile.TemporaryDirectory() as scratch:
        demo = Path(scratch, "demo")
        omicmr.demo(out=demo, report=False)
        draw_overview(demo)
        for page in pages:
            (folder := Path(scratch, page.stem)).mkdir()
            (folder / "demo").symlink_to(demo)
            with contextlib.chdir(folder):
                run_tutorial(page)


if __name__ == "__main__":
    main([Path(name).resolve() for name in sys.argv[1:]] or sorted(FIGURES.parent.glob("tutorials/*.md")))
