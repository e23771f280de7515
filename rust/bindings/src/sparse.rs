//! Sparse MR-link, on a cohort's genotypes or on summary statistics.

use std::borrow::Cow;

use numpy::ndarray::{Array2, ArrayView2};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use omicmr_core::error::require;
use omicmr_core::link::fit_sparse_genes;
use omicmr_core::sparse::{self as core, Effort, Posterior, Prior};
use pyo3::prelude::*;

use crate::arrays::{dense, from_indices, vector};
use crate::genotypes::Panel;
use crate::instruments::Joint;
use crate::ld::LdArg;
use crate::link::{Gene, Outcomes};
use crate::runtime::run;

#[derive(FromPyObject)]
pub struct Settings {
    none: f64,
    shape: f64,
    extra_base: f64,
    extra_per_instrument: f64,
    most: usize,
    scales: Vec<f64>,
    scale_shares: Vec<f64>,
    band_edges: Vec<f64>,
    band_shares: Vec<f64>,
    background: f64,
    length: f64,
    least_p: f64,
}

impl From<Settings> for core::Settings {
    fn from(given: Settings) -> Self {
        core::Settings {
            prior: Prior {
                none: given.none,
                shape: given.shape,
                extra_base: given.extra_base,
                extra_per_instrument: given.extra_per_instrument,
                most: given.most,
                scales: given.scales,
                scale_shares: given.scale_shares,
                band_edges: given.band_edges,
                band_shares: given.band_shares,
                background: given.background,
            },
            effort: Effort {
                length: given.length,
                least_p: given.least_p,
            },
        }
    }
}

/// Effects, standard errors and sample sizes, as outcomes by variants.
struct Stacked<'a>([ArrayView2<'a, f64>; 3]);

impl core::Statistics for Stacked<'_> {
    fn outcomes(&self) -> usize {
        self.0[0].nrows()
    }

    fn of(&self, outcome: usize) -> [Cow<'_, [f64]>; 3] {
        self.0.each_ref().map(|values| dense(values.row(outcome)))
    }
}

/// A row of figures for each fit, with NaN where there is none, and then the fit, place and
/// probability of each pleiotropic variant.
type Fits<'py> = (
    Bound<'py, PyArray2<f64>>,
    Bound<'py, PyArray1<i64>>,
    Bound<'py, PyArray1<i64>>,
    Bound<'py, PyArray1<f64>>,
);

fn to_arrays<'py>(py: Python<'py>, fits: &[Option<Posterior>]) -> Fits<'py> {
    let figures = |fit: &Option<Posterior>| {
        fit.as_ref().map_or([f64::NAN; 9], |fit| {
            let ((low, high), error) = (fit.interval, fit.log10_p_error);
            let (candidates, steps) = (fit.candidates as f64, fit.steps as f64);
            [
                fit.beta,
                fit.se,
                fit.p,
                low,
                high,
                error,
                fit.pleiotropy,
                candidates,
                steps,
            ]
        })
    };
    let (mut numbers, mut variants, mut probabilities) = (Vec::new(), Vec::new(), Vec::new());
    for (number, fit) in fits.iter().enumerate() {
        for &(variant, probability) in fit.iter().flat_map(|fit| &fit.pleiotropic_variants) {
            numbers.push(number);
            variants.push(variant);
            probabilities.push(probability);
        }
    }
    (
        Array2::from(fits.iter().map(figures).collect::<Vec<_>>()).into_pyarray(py),
        from_indices(py, &numbers),
        from_indices(py, &variants),
        probabilities.into_pyarray(py),
    )
}

#[pyfunction]
fn sparse_summaries<'py>(
    ld: LdArg<'py>,
    variances: PyReadonlyArray1<'py, f64>,
    joint: Joint<'py>,
    outcomes: [PyReadonlyArray2<'py, f64>; 3],
    seeds: Vec<u64>,
    settings: Settings,
    threads: usize,
) -> PyResult<Fits<'py>> {
    let (view, variances, joint) = (ld.view()?, vector(&variances), joint.to_core());
    let (outcomes, settings) = (
        Stacked(outcomes.each_ref().map(|a| a.as_array())),
        settings.into(),
    );
    let fits = run(ld.py(), threads, |control| {
        let shape = (seeds.len(), variances.len());
        require(
            outcomes.0.iter().all(|values| values.dim() == shape),
            || "The outcomes and the exposure must be given at the same variants.".into(),
        )?;
        core::fit_summaries(
            &view, &variances, &joint, &outcomes, &seeds, &settings, control,
        )
    })?;
    Ok(to_arrays(ld.py(), &fits))
}

/// The fits run over the genes, and within each over the outcomes.
#[pyfunction]
fn sparse_cohort<'py>(
    panel: &Bound<'py, Panel>,
    outcomes: &Outcomes,
    genes: Vec<Gene<'py>>,
    seeds: Vec<Vec<u64>>,
    maf: f64,
    settings: Settings,
    threads: usize,
) -> PyResult<Fits<'py>> {
    let (py, panel, settings) = (panel.py(), &panel.get().0, settings.into());
    let genes: Vec<_> = genes.iter().map(Gene::to_core).collect();
    let fits = run(py, threads, |control| {
        fit_sparse_genes(panel, &outcomes.0, &genes, &seeds, maf, &settings, control)
    })?;
    let of_gene = |fits: Option<Vec<Posterior>>| match fits {
        Some(fits) => fits.into_iter().map(Some).collect(),
        None => vec![None; outcomes.0.yty.len()],
    };
    Ok(to_arrays(
        py,
        &fits.into_iter().flat_map(of_gene).collect::<Vec<_>>(),
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sparse_summaries, module)?)?;
    module.add_function(wrap_pyfunction!(sparse_cohort, module)?)
}
