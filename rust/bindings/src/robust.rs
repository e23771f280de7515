//! The odds of a cause outside MR-BMA's panel.

use omicmr_core::robust;
use omicmr_core::simd::Path;
use omicmr_core::subsets::Stopping;
use pyo3::prelude::*;

use crate::runtime::run;
use crate::subsets::{Regression, to_sizes};

/// The log odds of the last regression against the first, their standard error, and the sweeps taken.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
fn ladder_odds(
    py: Python<'_>,
    rungs: Vec<Py<Regression>>,
    log_base: f64,
    sizes: (usize, usize),
    precision: f64,
    most_sweeps: u64,
    seed: u64,
    threads: usize,
) -> PyResult<(f64, f64, u64)> {
    let rungs: Vec<_> = rungs.iter().map(|rung| &rung.get().0).collect();
    let (sizes, path) = (to_sizes(sizes), Path::chosen());
    let stopping = Stopping {
        precision,
        most_sweeps,
    };
    let odds = run(py, threads, |control| {
        robust::ladder_odds(&rungs, log_base, sizes, stopping, seed, path, control)
    })?;
    Ok((odds.log_odds, odds.log_odds_se, odds.sweeps))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(ladder_odds, module)?)
}
