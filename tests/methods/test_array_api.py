import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest

from omicmr import methods


def test_every_name_is_a_function_or_a_class_even_after_its_module_was_imported():
    from omicmr.methods.cojo import cojo

    assert methods.cojo is cojo
    assert not [name for name in methods.__all__ if isinstance(getattr(methods, name), ModuleType)]


def test_importing_the_package_imports_no_method():
    code = (
        "import sys, omicmr.methods; print(sum(name.startswith('omicmr.methods.') for name in sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0"


def test_z_scores_and_a_matrix_are_enough_for_the_methods_of_a_locus():
    places = np.arange(60)
    r = 0.8 ** np.abs(places[:, None] - places)
    z = r[:, [10, 45]] @ [14.0, -9.0]
    exposure, outcome = methods.Marginals.from_z(z, 10_000), methods.Marginals.from_z(z / 2, 10_000)
    ld = methods.Ld(r, people=0)
    selected = methods.cojo(exposure, ld).selected
    assert sorted(selected) == [10, 45]
    assert [found.members[0] for found in methods.fine_map(exposure, ld).sets] == [10, 45]
    assert methods.coloc(exposure, outcome).pp[0, 4] > 0.99
    assert methods.coloc(exposure, outcome, settings=methods.ColocSettings(p12=1e-20)).pp[0, 4] < 0.01
    ivw = methods.classical_mr(exposure.take(selected), outcome.take(selected), ld.take(selected), "ivw")
    assert (ivw.beta, methods.smr(exposure, outcome, ld).beta) == pytest.approx((0.5, 0.5), abs=0.01)
