import inspect
import io
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import omicmr
from omicmr.report.charts import layout
from omicmr.report.charts.marks import Axis, Chart, Labels, Panel, Points
from omicmr.report.charts.svg import to_svg
from omicmr.report.plots import bma, classical, loci, scans
from tests.report.examples import AWKWARD_OUTCOME, NAMES, widened

matplotlib = pytest.importorskip("matplotlib")

# Each plot, and an example that has the data for it.
PLOTS = {
    "bma": ["mips", "models", "diagnostics", "correlations", "sensitivity"],
    "link": ["manhattan", "qq", "volcano", "locus"],
    "cis": ["estimates", "coloc"],
    "finemap": ["pips"],
    "mr": ["scatter", "forest", "funnel", "leave_one_out"],
    "evaluate_bma": ["roc", "mse"],
    "evaluate_link": ["error_rates", "power"],
    "demo": ["truth"],
}


def points_of(chart, panel=0):
    marks = [mark for mark in chart.rows[0][panel].marks if isinstance(mark, Points)]
    return np.vstack([np.c_[mark.x, mark.y] for mark in marks])


def test_every_plot_of_a_loaded_result_draws_and_leaves_matplotlib_as_it_was(folders, capsys):
    listed = {f"plot_{plot}" for plots in PLOTS.values() for plot in plots}
    assert listed == {name for name in vars(omicmr.Result) if name.startswith("plot_")}
    before = dict(dict.items(matplotlib.rcParams))
    for name, plots in PLOTS.items():
        result = omicmr.load(folders[name])
        for plot in plots:
            figure = getattr(result, f"plot_{plot}")()
            # A name such as $x^$ would fail here if it were read as a formula.
            figure.savefig(io.BytesIO(), format="raw", dpi=30)
            assert any(axes.has_data() for axes in figure.axes), plot
    assert dict(dict.items(matplotlib.rcParams)) == before
    assert capsys.readouterr() == ("", "")


def test_a_figure_holds_the_tables_values_and_names(results):
    ranked, (left, right) = results["bma"].exposures, results["bma"].plot_mips(top=6).axes
    assert [label.get_text() for label in left.get_yticklabels()] == ranked.exposure[:6].tolist()
    bars = [path.vertices for boxes in left.collections[:2] for path in boxes.get_paths()]
    np.testing.assert_allclose([bar[:, 0].max() for bar in bars], ranked.mip[:6])
    np.testing.assert_allclose(right.collections[-1].get_offsets()[:, 0], ranked.mace[:6])


def test_a_plot_fills_part_of_a_figure_and_shows_in_a_notebook(results):
    from matplotlib.figure import Figure

    whole = Figure((10, 4), layout="constrained")
    left, right = whole.subfigures(1, 2)
    assert results["mr"].plot_scatter(NAMES[1], into=left) is results["link"].plot_qq(into=right) is whole
    assert (len(left.axes), len(right.axes)) == (1, 1)
    assert results["mr"].plot_funnel()._repr_png_().startswith(b"\x89PNG")
    assert list(inspect.signature(results["bma"].plot_mips).parameters) == [
        "outcome",
        "top",
        "unflagged",
        "into",
    ]


def test_the_scatter_turns_instruments_to_raise_the_exposure(results):
    own = results["mr"].variants.query("exposure == '=1+1'")
    x, y = points_of(classical.scatter(results["mr"], "=1+1")).T
    assert (own.beta_exposure < 0).any() and (x > 0).all()
    np.testing.assert_allclose(np.sort(y / x), np.sort(own.ratio))


def test_the_models_and_correlations_keep_each_name_with_its_figures(results):
    assert list(bma.split_names("a,1,5-b,1", {"a", "1", "1,5-b"})) == ["a", "1,5-b", "1"]
    result = results["bma"]
    assert len(points_of(bma.models(result))) == result.models["size"][:12].sum()
    panel = bma.correlations(result).rows[0][0]
    place = {name: at for at, name in panel.y.ticks}
    for exposure, other, r in result.correlations[["exposure", "other", "r"]].to_numpy():
        assert panel.marks[0].shades[place[exposure], place[other]] == r


def test_a_manhattan_plot_has_every_gene_in_the_order_of_the_genome(results):
    scan = widened(results["link"], 5000, 1)
    chart, table = scans.manhattan(scan), scan.estimates
    points, ordered = (
        points_of(chart),
        table.assign(chrom=table.chrom.astype(int)).sort_values(["chrom", "lead_pos"]),
    )
    np.testing.assert_allclose(points[np.argsort(points[:, 0]), 1], -np.log10(ordered.p))
    assert [name for _, name in chart.rows[0][0].x.ticks] == [str(number) for number in range(1, 23)]
    assert scans.Tests.of(table).inflation == pytest.approx(1, abs=0.08)
    assert len(points_of(scans.volcano(scan))) == len(table)


@pytest.mark.parametrize("placed", [True, False])
def test_a_pleiotropic_variant_stands_under_its_own_association(placed, folders):
    result = omicmr.load(folders["cis"])
    exposure, variant = result.pleiotropy.iloc[-1][["exposure", "variant"]]
    if not placed:
        result.tables = {name: table.assign(pos=np.nan) for name, table in result.tables.items()}
    chart, own = loci.locus(result, exposure), result.variants.query("exposure == @exposure")
    row = own.variant.tolist().index(variant)
    marked = next(mark for mark in chart.rows[2][0].marks if isinstance(mark, Points))
    assert marked.x[marked.tips.index(variant)] == (own.pos.iloc[row] / 1e6 if placed else row + 1)


def test_labels_stay_in_their_panel_and_apart():
    x, y = np.random.default_rng(0).normal(size=(2, 60)) * [[1], [0.01]]
    marks = [Points(x, y), Labels(x, y, texts=[f"GENE{number}" for number in range(60)])]
    chart = Chart("", "", [[Panel(Axis(), Axis("", -1, 1), marks)]], [200])
    frame = layout.arrange(chart).frames[0][0]
    boxes = [
        (
            frame.across(one.x) + one.dx,
            frame.down(one.y) + one.dy,
            layout.text_width(one.text, layout.SMALL_FONT) / 2,
        )
        for one in frame.labels
    ]
    assert 10 < len(boxes) < 60 and frame.labels[0].text == "GENE0"
    assert all(frame.left <= x - half and x + half <= frame.left + frame.width for x, _, half in boxes)
    assert all(abs(a[0] - b[0]) >= a[2] + b[2] or abs(a[1] - b[1]) >= 12 for a, b in combinations(boxes, 2))


@pytest.mark.parametrize(
    "values", [[0.0], [5.0, 5.0], [1e-200, 3e-200], [-1e200, 1e200], [np.nan], [np.inf, 1.0], []]
)
@pytest.mark.parametrize("scale", ["linear", "log", "compressed"])
def test_any_values_give_well_formed_svg(values, scale):
    panel = Panel(
        Axis(NAMES[0]), Axis("a\x00b", scale=scale), [Points(values, np.abs(values), name=NAMES[4])]
    )
    svg = to_svg(Chart(NAMES[4], "", [[panel]], [100]))
    assert "nan" not in svg
    assert {NAMES[0], NAMES[4]} <= set(ElementTree.fromstring(svg).itertext())


@pytest.mark.parametrize(
    ("name", "plot", "arguments", "message"),
    [
        ("bma", "plot_qq", {}, "This one has: plot_mips"),
        ("bma", "plot_mips", {"outcome": "chd"}, "no outcome 'chd'. Choose from: <b>"),
        ("bma", "plot_mips", {"top": 0}, "at least 1"),
        ("bma", "plot_diagnostics", {"model": 99}, "model must be from 1"),
        ("bma_one_exposure", "plot_sensitivity", {}, "without --skip sensitivity"),
        ("bma_one_exposure", "plot_correlations", {}, "at least two"),
        ("mr_one_instrument", "plot_funnel", {"outcome": AWKWARD_OUTCOME}, "at least two"),
        ("mr_empty", "plot_scatter", {}, "status column"),
        ("link_empty", "plot_manhattan", {}, "status column"),
        ("link_empty", "plot_locus", {}, "no variants"),
        ("link", "plot_qq", {"method": "ivw"}, "no choice of method"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(name, plot, arguments, message, results):
    with pytest.raises(omicmr.InputError, match=message):
        getattr(results[name], plot)(**arguments)


def test_without_matplotlib_a_plot_gives_the_install_command(results, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(omicmr.InputError, match=r"pip install .*\[plot\]"):
        results["bma"].plot_mips()


def test_a_report_needs_no_matplotlib_and_a_figure_no_pyplot(folders, tmp_path):
    program = """import sys, omicmr
result = omicmr.load(sys.argv[1])
result.save(sys.argv[2])
assert "matplotlib" not in sys.modules
result.plot_mips()
assert "matplotlib.pyplot" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", program, folders["bma"], tmp_path], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
