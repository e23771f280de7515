"""The `mr` command."""

import numpy as np

from omicmr.analyses.mr_instruments import InstrumentChooser
from omicmr.analyses.mr_tables import Tables
from omicmr.base.defaults import GENOME_WIDE, WEAK_F
from omicmr.base.errors import listing, require
from omicmr.base.seeds import DEFAULT_SEED, named_seed
from omicmr.base.types import FilePath, Names, Table
from omicmr.commands.command import as_list, command
from omicmr.io.ld_matrix import read_ld_matrix
from omicmr.io.wide import read_wide
from omicmr.methods.classical.multivariable import MULTIVARIABLE, conditional_f
from omicmr.methods.classical.univariable import UNIVARIABLE
from omicmr.result import Result


@command
def mr(
    wide: Table,
    *,
    outcome: Names,
    exposures: Names | None = None,
    methods: Names | None = None,
    ld: Table | None = None,
    ld_variants: Table | None = None,
    instrument_p: float | None = None,
    seed: int = DEFAULT_SEED,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Estimate causal effects by the classical methods, with their sensitivity analyses.

    The tables are `estimates`, `diagnostics` (F statistics and Steiger's test), `variants` (each
    instrument's effects, ratio and leave-one-out estimate), `joint_variants`, `presso` and `dropped`.

    Args:
        wide: A table of variant, beta_TRAIT and se_TRAIT, as `omicmr harmonise` writes.
        methods: Any of wald, ivw, egger, lda_egger, median, mode, presso, mv_ivw, mv_egger, lars, lasso and
            elastic_net, or all. By default ivw, egger, median, mode and presso, with lda_egger if there is
            LD and mv_ivw if there are several exposures.
        instrument_p: A univariable method uses the variants with an exposure p-value below this. By default
            5e-8, or all the variants if the table holds only one exposure.
    """
    require(ld is not None or ld_variants is None, "--ld-variants labels the rows of --ld. Give --ld too.")
    require(
        instrument_p is None or 0 < instrument_p <= 1,
        f"--instrument-p must be above 0 and at most 1, not {instrument_p}.",
    )
    table = read_wide(wide)
    outcomes = list(dict.fromkeys(table.index(name) for name in as_list(outcome)))
    require(outcomes, f"Name the --outcome. The traits of {table.label} are: {listing(table.traits, 20)}.")
    others = [trait for trait in range(len(table.traits)) if trait not in outcomes]
    chosen = others if exposures is None else list(dict.fromkeys(map(table.index, as_list(exposures))))
    require(
        chosen, f"No exposure is left in {table.label}. It needs a beta_TRAIT column besides the outcome's."
    )
    require(set(chosen).isdisjoint(outcomes), "A trait cannot be both in --exposures and the --outcome.")
    names = _method_names(methods, len(chosen), ld is not None)
    single, joint = [n for n in names if n in UNIVARIABLE], [n for n in names if n in MULTIVARIABLE]
    require(
        single or instrument_p is None,
        "--instrument-p is for the univariable methods, and --methods has none.",
    )

    chooser = InstrumentChooser(
        table, chosen, outcomes, None if ld is None else read_ld_matrix(ld, ld_variants)
    )
    threshold = instrument_p or (GENOME_WIDE if len(others) > 1 else None)
    if single and threshold:
        blind = [table.traits[x] for x in chosen if np.isnan(chooser.se[:, x]).all()]
        if len(blind) < len(chosen):
            chooser.notes.append(
                f"Univariable methods use each exposure's own variants with p < {threshold:g}."
            )
        if blind:
            chooser.notes.append(
                f"With no se or p to choose by, all variants count as instruments of {listing(blind)}."
            )
    tables = Tables()
    for y in outcomes:
        for x in chosen if single else []:
            _fit_one_exposure(
                tables, chooser, x, y, single, threshold if threshold != 1 else None, seed, threads
            )
        if joint:
            _fit_jointly(tables, chooser, chosen, y, joint, seed)
    frames = {**tables.frames(), "dropped": chooser.dropped()}
    for column, meaning in (("mean_f", "mean"), ("conditional_f", "conditional")):
        figures = frames["diagnostics"]
        if column in figures and len(weak := figures["exposure"][figures[column] < WEAK_F].unique()):
            chooser.notes.append(f"Instruments are weak ({meaning} F below {WEAK_F}) for {listing(weak)}.")
    return Result(frames, chooser.notes)


def _method_names(methods: Names | None, exposures: int, has_ld: bool) -> list[str]:
    known = [*UNIVARIABLE, *MULTIVARIABLE]
    if methods is None:
        return [
            "ivw",
            "egger",
            *["lda_egger"] * has_ld,
            "median",
            "mode",
            "presso",
            *["mv_ivw"] * (exposures > 1),
        ]
    names = [name.lower() for name in as_list(methods)]
    unknown = [name for name in names if name not in (*known, "all")]
    hint = " link2 needs whole regions: run `omicmr cis`." if "link2" in unknown else ""
    require(
        names and not unknown,
        f"--methods cannot be {listing(unknown) or 'empty'}. Choose from: {', '.join(known)}, all.{hint}",
    )
    return known if "all" in names else list(dict.fromkeys(names))


def _fit_one_exposure(
    tables: Tables,
    chooser: InstrumentChooser,
    x: int,
    y: int,
    methods: list[str],
    threshold: float | None,
    seed: int,
    threads: int,
) -> None:
    table, rows = chooser.table, chooser.own_rows(x, y, threshold)
    pair, effects, presso = (table.traits[x], table.traits[y]), chooser.effects(rows, x, y), None
    for method in methods:
        estimate = UNIVARIABLE[method](effects, named_seed(seed, *pair, method), threads)
        tables.add_estimate(*pair, method, estimate)
        presso = presso or estimate.presso
    tables.add_instruments(
        *pair, chooser.names[rows].tolist(), effects, (table.n[rows, x], table.n[rows, y]), presso
    )


def _fit_jointly(
    tables: Tables, chooser: InstrumentChooser, xs: list[int], y: int, methods: list[str], seed: int
) -> None:
    table, rows = chooser.table, chooser.joint_rows(xs, y)
    exposures, outcome, cells = [table.traits[x] for x in xs], table.traits[y], np.ix_(rows, np.array(xs))
    bx, by, by_se, ld = table.beta[cells], table.beta[rows, y], chooser.se[rows, y], chooser.ld(rows)
    tables.add_conditional_f(exposures, outcome, conditional_f(bx, chooser.se[cells], ld))
    for method in methods:
        fit = MULTIVARIABLE[method](bx, by, by_se, ld, named_seed(seed, outcome))
        tables.add_joint_fit(exposures, outcome, method, fit, len(rows))
        # Egger's coefficients come from a different fit for each exposure, so they predict nothing together.
        if fit.status == "ok" and fit.intercept is None:
            tables.add_joint_variants(outcome, method, chooser.names[rows].tolist(), by, by_se, bx @ fit.beta)
