//! Finds traits' signals, and turns them into columns and back.

use nalgebra::DMatrix;
use numpy::{PyArray1, PyReadonlyArray1};
use omicmr_core::Result;
use omicmr_core::error::require;
use omicmr_core::ld::Ld;
use omicmr_core::signals::{
    Candidate, Effects, LD_REACH, MAX_SIGNALS, Signal, Signals, Trait, misfit,
};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};

use crate::arrays::{indices, vector};
use crate::ld::LdArg;
use crate::runtime::{detached, map_jobs, to_python_error};

/// Sets an item of a dict to an array with a value for each of some items.
macro_rules! column {
    ($fields:expr, $name:literal, $items:expr, $value:expr) => {
        $fields.set_item($name, PyArray1::from_iter($fields.py(), $items.map($value)))?
    };
}
pub(crate) use column;

/// A trait's places among the LD's variants, and its beta, se and sample sizes there.
type TraitArg<'py> = (
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray1<'py, f64>,
);

/// Each trait's stored signals, their number, and the share of its variance that they explain.
#[pyfunction]
fn find_signals<'py>(
    traits: Vec<TraitArg<'py>>,
    ld: LdArg<'py>,
    positions: PyReadonlyArray1<'py, i64>,
    min_z: f64,
    threads: usize,
) -> PyResult<Vec<(Bound<'py, PyBytes>, usize, f64)>> {
    let (view, positions) = (ld.view()?, positions.as_slice()?);
    let traits: Vec<_> = (traits.iter())
        .map(|(variants, beta, se, sizes)| (indices(variants), [beta, se, sizes].map(vector)))
        .collect();
    let is_whole = positions.len() == view.variants()
        && traits.iter().all(|(variants, columns)| {
            columns.iter().all(|one| one.len() == variants.len())
                && variants.iter().all(|&variant| variant < view.variants())
        });
    require(is_whole, || "Each effect needs a row of the LD.".into()).map_err(to_python_error)?;
    let names: Vec<u32> = (0..view.variants() as u32).collect();
    let find = |at: usize| -> Result<Signals> {
        let (variants, [beta, se, sizes]) = &traits[at];
        Signals::find(
            &view,
            positions,
            &names,
            variants,
            Effects { beta, se, sizes },
            min_z,
        )
    };
    let stored = |at: usize| find(at).map(|one| (one.to_bytes(), one.signals.len(), one.explained));
    let found = map_jobs(ld.py(), threads, traits.len(), stored)?;
    let each = found.into_iter().map(|one| one.map_err(to_python_error));
    each.map(|one| {
        one.map(|(bytes, count, explained)| (PyBytes::new(ld.py(), &bytes), count, explained))
    })
    .collect()
}

/// The variance of the LD's error that one trait shows, or NaN.
#[pyfunction]
fn ld_misfit(
    z: PyReadonlyArray1<'_, f64>,
    sizes: PyReadonlyArray1<'_, f64>,
    ld: LdArg<'_>,
    positions: PyReadonlyArray1<'_, i64>,
) -> PyResult<f64> {
    let (view, z, sizes, positions) = (ld.view()?, vector(&z), vector(&sizes), vector(&positions));
    let effects = Trait {
        z: &z,
        sizes: &sizes,
        positions: &positions,
    };
    detached(ld.py(), || misfit(&view, effects))?.map_err(to_python_error)
}

/// Some traits' signals as flat columns, by trait, by signal and by candidate.
#[pyfunction]
fn signal_columns(py: Python<'_>, stored: Vec<PyBackedBytes>) -> PyResult<Bound<'_, PyDict>> {
    let traits = stored
        .iter()
        .map(|bytes| Signals::from_bytes(bytes))
        .collect::<Result<Vec<_>>>();
    let (traits, fields) = (traits.map_err(to_python_error)?, PyDict::new(py));
    let signals = || traits.iter().flat_map(|one| &one.signals);
    let candidates = || signals().flat_map(|one| &one.candidates);
    column!(fields, "n_signals", traits.iter(), |one| one.signals.len()
        as i64);
    column!(
        fields,
        "correlations",
        traits.iter().flat_map(|one| &one.correlations),
        |r| *r
    );
    column!(fields, "z", signals(), |one| one.size);
    column!(fields, "variance", signals(), |one| one.variance);
    column!(fields, "existence", signals(), |one| one.existence);
    column!(
        fields,
        "n_candidates",
        signals(),
        |one| one.candidates.len() as i64
    );
    column!(fields, "variant", candidates(), |one| i64::from(
        one.variant
    ));
    column!(fields, "probability", candidates(), |one| f64::from(
        one.probability
    ));
    column!(fields, "scale", candidates(), |one| f64::from(one.scale));
    Ok(fields)
}

/// The fields of `signal_columns`.
#[derive(FromPyObject)]
struct Columns<'py> {
    n_signals: PyReadonlyArray1<'py, i64>,
    correlations: PyReadonlyArray1<'py, f64>,
    z: PyReadonlyArray1<'py, f64>,
    variance: PyReadonlyArray1<'py, f64>,
    existence: PyReadonlyArray1<'py, f64>,
    n_candidates: PyReadonlyArray1<'py, i64>,
    variant: PyReadonlyArray1<'py, i64>,
    probability: PyReadonlyArray1<'py, f64>,
    scale: PyReadonlyArray1<'py, f64>,
}

/// Undoes `signal_columns`. A candidate whose variant is below 0 is left out.
#[pyfunction]
fn stored_signals<'py>(
    py: Python<'py>,
    columns: Columns<'py>,
) -> PyResult<Vec<Bound<'py, PyBytes>>> {
    let (counts, sizes) = (
        columns.n_signals.as_slice()?,
        columns.n_candidates.as_slice()?,
    );
    let (z, variance, existence) = (
        columns.z.as_slice()?,
        columns.variance.as_slice()?,
        columns.existence.as_slice()?,
    );
    let (variant, probability, scale) = (
        columns.variant.as_slice()?,
        columns.probability.as_slice()?,
        columns.scale.as_slice()?,
    );
    let mut correlations = columns.correlations.as_slice()?;
    let total = |counts: &[i64], power: u32| {
        counts
            .iter()
            .map(|count| count.pow(power) as usize)
            .sum::<usize>()
    };
    let is_whole = counts
        .iter()
        .chain(sizes)
        .all(|count| (0..1 << 24).contains(count))
        && [z.len(), variance.len(), existence.len(), sizes.len()] == [total(counts, 1); 4]
        && [variant.len(), probability.len(), scale.len()] == [total(sizes, 1); 3]
        && correlations.len() == total(counts, 2);
    require(is_whole, || {
        "The columns of the signals differ in length.".into()
    })
    .map_err(to_python_error)?;
    let mut rows = 0..0;
    let mut signals = sizes.iter().enumerate().map(|(at, &size)| {
        rows = rows.end..rows.end + size as usize;
        let candidate = |row: usize| Candidate {
            variant: variant[row] as u32,
            probability: probability[row] as f32,
            scale: scale[row] as f32,
        };
        let candidates = rows
            .clone()
            .filter(|&row| variant[row] >= 0)
            .map(candidate)
            .collect();
        Signal {
            candidates,
            size: z[at],
            variance: variance[at],
            existence: existence[at],
            is_tag: false,
        }
    });
    let stored = |&count: &i64| {
        let (count, own) = (
            count as usize,
            correlations
                .split_off(..count.pow(2) as usize)
                .unwrap_or_default(),
        );
        let (mut signals, kept) = (
            signals.by_ref().take(count).collect::<Vec<_>>(),
            count.min(MAX_SIGNALS),
        );
        signals.truncate(kept);
        let r = DMatrix::from_column_slice(count, count, own).resize(kept, kept, 0.0);
        PyBytes::new(py, &Signals::of(signals, r).to_bytes())
    };
    Ok(counts.iter().map(stored).collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("LD_REACH", LD_REACH)?;
    module.add_function(wrap_pyfunction!(find_signals, module)?)?;
    module.add_function(wrap_pyfunction!(ld_misfit, module)?)?;
    module.add_function(wrap_pyfunction!(signal_columns, module)?)?;
    module.add_function(wrap_pyfunction!(stored_signals, module)?)
}
