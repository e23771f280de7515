import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from omicmr import _core
from tests.pinned.figures import PINNED


@pytest.mark.parametrize("path", _core.simd_paths())
def test_every_analysis_gives_its_pinned_figures_on_every_simd_path(path, tmp_path):
    words = [sys.executable, "-m", "tests.pinned.figures", tmp_path / "found.tsv"]
    subprocess.run(words, cwd=Path(__file__).parents[2], env=os.environ | {"OMICMR_SIMD": path}, check=True)
    found, pinned = (pd.read_csv(file, sep="\t", index_col="row") for file in (words[-1], PINNED))
    pd.testing.assert_frame_equal(found, pinned, rtol=1e-4, atol=1e-300)
