//! Colocalisation of stacked traits.

use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use omicmr_core::error::require;
use omicmr_core::grid as core;
use omicmr_core::simd::Path;
use pyo3::prelude::*;

use crate::arrays::{dense, from_indices, indices, vector};
use crate::runtime::{map_jobs, to_python_error};

type Matrix<'py> = Bound<'py, PyArray2<f64>>;
type Places<'py> = Bound<'py, PyArray1<i64>>;

/// The log Bayes factors of each trait at `variants`, and the place among them of its lead.
#[pyfunction]
fn wakefield<'py>(
    beta: PyReadonlyArray2<'py, f64>,
    se: PyReadonlyArray2<'py, f64>,
    variants: PyReadonlyArray1<'py, i64>,
    prior_sd: PyReadonlyArray1<'py, f64>,
) -> PyResult<(Matrix<'py>, Places<'py>)> {
    let (py, variants, prior_sd) = (beta.py(), indices(&variants), vector(&prior_sd));
    let (traits, width) = beta.as_array().dim();
    let inside =
        variants.is_sorted_by(|a, b| a < b) && variants.last().is_some_and(|&last| last < width);
    require(
        inside && se.shape() == beta.shape() && prior_sd.len() == traits,
        || {
            "Bayes factors need ascending variants, an error for each effect and a prior for each trait."
                .into()
        },
    )
    .map_err(to_python_error)?;
    let log_bf = PyArray2::zeros(py, [traits, variants.len()], false);
    let mut writable = log_bf.readwrite();
    let (beta, se, out) = (beta.as_slice()?, se.as_slice()?, writable.as_slice_mut()?);
    let leads: Vec<_> = py.detach(|| {
        let effects = beta.chunks(width).zip(se.chunks(width));
        let rows = effects.zip(prior_sd).zip(out.chunks_mut(variants.len()));
        rows.map(|((effects, prior_sd), out)| {
            core::log_bayes_factors(Path::chosen(), effects, &variants, prior_sd, out)
        })
        .collect()
    });
    Ok((log_bf.clone(), from_indices(py, &leads)))
}

/// `core::trait_scale` of each row, at the variants that have an effect. The arrays may be broadcasts.
#[pyfunction]
fn trait_scales<'py>(
    py: Python<'py>,
    effects: [PyReadonlyArray2<'py, f64>; 4],
) -> PyResult<Matrix<'py>> {
    let [beta, se, eaf, n] = effects.each_ref().map(|values| values.as_array());
    require([se, eaf, n].iter().all(|v| v.dim() == beta.dim()), || {
        "Each effect needs an error, a frequency and a sample size.".into()
    })
    .map_err(to_python_error)?;
    let scale = |row: usize| {
        let rows = [&beta, &se, &eaf, &n].map(|values| dense(values.row(row)));
        core::trait_scale(Path::chosen(), rows.each_ref().map(|row| &row[..]))
    };
    let scales: Vec<f64> = py.detach(|| (0..beta.nrows()).flat_map(scale).collect());
    PyArray1::from_vec(py, scales).reshape([beta.nrows(), 2])
}

/// For each row of `first` with each of `second`: the four log sums and the best variant's share,
/// then the counts of variants, and the best variants.
#[pyfunction]
fn coloc_sums<'py>(
    first: PyReadonlyArray2<'py, f64>,
    second: PyReadonlyArray2<'py, f64>,
    masked_log_bf: f64,
    threads: usize,
) -> PyResult<(Matrix<'py>, Places<'py>, Places<'py>)> {
    let py = first.py();
    let ((firsts, width), (seconds, other)) = (first.as_array().dim(), second.as_array().dim());
    require(width == other, || {
        "Both traits must be given at the same variants.".into()
    })
    .map_err(to_python_error)?;
    let (first, second) = (first.as_slice()?, second.as_slice()?);
    let weigh = |at: usize| core::Weighted::new(Path::chosen(), &first[at * width..][..width]);
    let weighted: Vec<_> = (0..firsts).map(weigh).collect();
    let pairs = map_jobs(py, threads, firsts * seconds, |pair| {
        let other = &second[pair % seconds * width..][..width];
        core::pair_sums(
            Path::chosen(),
            &weighted[pair / seconds],
            other,
            masked_log_bf,
        )
    })?;
    let figures = pairs
        .iter()
        .flat_map(|pair| pair.logs.into_iter().chain([pair.best_share]));
    let (counts, best): (Vec<_>, Vec<_>) = pairs
        .iter()
        .map(|pair| (pair.variants, pair.best_shared))
        .unzip();
    Ok((
        PyArray1::from_iter(py, figures).reshape([pairs.len(), 5])?,
        from_indices(py, &counts),
        from_indices(py, &best),
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(wakefield, module)?)?;
    module.add_function(wrap_pyfunction!(trait_scales, module)?)?;
    module.add_function(wrap_pyfunction!(coloc_sums, module)?)
}
