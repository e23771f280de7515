//! COJO and clumping, for many traits at once.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use omicmr_core::error::require;
use omicmr_core::instruments::{self as core, Candidates, ClumpSettings, CojoSettings};
use omicmr_core::ld::Ld;
use pyo3::prelude::*;

use crate::arrays::{from_indices, indices, matrix, to_numpy, vector};
use crate::ld::LdArg;
use crate::runtime::{run, to_python_error};

type Floats<'py> = PyReadonlyArray1<'py, f64>;
type Ints<'py> = PyReadonlyArray1<'py, i64>;

/// One trait's statistics, in position order.
#[derive(FromPyObject)]
struct Statistics<'py> {
    ld: LdArg<'py>,
    positions: Ints<'py>,
    beta: Floats<'py>,
    se: Floats<'py>,
    frequency: Floats<'py>,
    has_frequencies: bool,
    phenotypic_variance: f64,
}

fn require_in_order(positions: &[i64], lengths: &[usize]) -> PyResult<()> {
    let whole = positions.is_sorted() && lengths.iter().all(|&length| length == positions.len());
    require(whole, || {
        "Variants must be in position order, with one value each.".into()
    })
    .map_err(to_python_error)
}

type Selection<'py> = (
    Bound<'py, PyArray1<i64>>,
    Bound<'py, PyArray1<f64>>,
    Bound<'py, PyArray2<f64>>,
    f64,
);

#[derive(FromPyObject)]
pub struct Joint<'py> {
    selected: Ints<'py>,
    beta: Floats<'py>,
    covariance: PyReadonlyArray2<'py, f64>,
    prob_not_causal: f64,
}

impl Joint<'_> {
    pub fn to_core(&self) -> core::Joint {
        core::Joint {
            selected: indices(&self.selected),
            beta: vector(&self.beta),
            covariance: matrix(&self.covariance),
            prob_not_causal: self.prob_not_causal,
        }
    }
}

/// For each trait, the fields of `omicmr.methods.cojo.JointEffects`.
#[pyfunction]
#[pyo3(signature = (traits, *, threshold, collinearity, window, remove_last, threads))]
fn cojo<'py>(
    py: Python<'py>,
    traits: Vec<Statistics<'py>>,
    threshold: f64,
    collinearity: f64,
    window: i64,
    remove_last: bool,
    threads: usize,
) -> PyResult<Vec<Selection<'py>>> {
    let views = traits.iter().map(|one| one.ld.view());
    let views = views.collect::<PyResult<Vec<_>>>()?;
    let mut candidates = Vec::new();
    for (one, ld) in traits.iter().zip(&views) {
        let (positions, beta) = (one.positions.as_slice()?, one.beta.as_slice()?);
        let (se, frequency) = (one.se.as_slice()?, one.frequency.as_slice()?);
        require_in_order(
            positions,
            &[ld.variants(), beta.len(), se.len(), frequency.len()],
        )?;
        let phenotypic_variance = one.phenotypic_variance;
        candidates.push(Candidates {
            ld,
            has_frequencies: one.has_frequencies,
            positions,
            beta,
            se,
            frequency,
            phenotypic_variance,
        });
    }
    let settings = CojoSettings {
        threshold,
        collinearity,
        window,
        remove_last,
    };
    let joints = run(py, threads, |control| {
        core::cojo(&candidates, settings, control)
    })?;
    let convert = |joint: core::Joint| {
        (
            from_indices(py, &joint.selected),
            joint.beta.into_pyarray(py),
            to_numpy(py, joint.covariance),
            joint.prob_not_causal,
        )
    };
    Ok(joints.into_iter().map(convert).collect())
}

/// For each variant, the place of the index variant that claims it, or -1.
#[pyfunction]
fn clump<'py>(
    ld: LdArg<'py>,
    positions: Ints<'py>,
    order: Ints<'py>,
    r2: f64,
    window: i64,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (py, ld) = (ld.py(), ld.view()?);
    let (positions, order) = (vector(&positions), indices(&order));
    require_in_order(&positions, &[ld.variants()])?;
    let index_of = run(py, threads, |control| {
        require(order.iter().all(|&place| place < ld.variants()), || {
            "The order is past the variants.".into()
        })?;
        core::clump(
            &ld,
            &positions,
            &order,
            ClumpSettings { r2, window },
            control,
        )
    })?;
    Ok(PyArray1::from_iter(
        py,
        index_of
            .into_iter()
            .map(|index| index.map_or(-1, |place| place as i64)),
    ))
}

/// The indices of `strengths`, strongest first, with ties to rounding in their own order.
#[pyfunction]
fn rank<'py>(py: Python<'py>, strengths: Floats<'py>) -> Bound<'py, PyArray1<i64>> {
    from_indices(py, &core::rank(&vector(&strengths)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(cojo, module)?)?;
    module.add_function(wrap_pyfunction!(clump, module)?)?;
    module.add_function(wrap_pyfunction!(rank, module)?)
}
