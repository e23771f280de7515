import pytest

import omicmr
from tests.report.examples import examples


@pytest.fixture(scope="session")
def results(study):
    return examples(study)


@pytest.fixture(scope="session")
def folders(results, tmp_path_factory):
    """Where each example was saved, and the demonstration."""
    root = tmp_path_factory.mktemp("results")
    for name, result in results.items():
        result.save(root / name)
    omicmr.demo(out=root / "demo")
    return {name: root / name for name in [*results, "demo"]}
