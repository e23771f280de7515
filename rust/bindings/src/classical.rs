//! The classical estimators' kernels, tail probabilities, and the fits of MR-link-2.

use nalgebra::{DMatrixView, DVector};
use numpy::ndarray::Zip;
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayDyn, PyArrayMethods, PyReadonlyArray1,
    PyReadonlyArray2, PyReadonlyArrayDyn,
};
use omicmr_core::classical::{
    BLOCK, Cml, CorrelatedErrors, Distortion, Effects, GlobalTest, Heidi, NoisyEffects, Resampled,
    Slopes, WeightedMedian, WeightedMode, debiased_ivw, robust_profile_score, tails,
};
use omicmr_core::error::require;
use omicmr_core::link2::Region;
use omicmr_core::simd::Path;
use omicmr_core::spectrum::spectrum;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{matrix, to_numpy, vector};
use crate::runtime::{map_jobs, run, to_python_error};

type Projections<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray2<f64>>);

/// Estimates and their standard errors.
type Fit = (Vec<f64>, Vec<f64>);

fn lists(slopes: Slopes) -> Fit {
    (slopes.beta.data.into(), slopes.se.data.into())
}

/// Effects that carry error: a row for each variant, and a column for each exposure and then the outcome.
/// A fit is None if the instruments are too weak for it.
#[pyclass(frozen)]
struct NoisyInstruments(NoisyEffects);

impl NoisyInstruments {
    fn start(&self, beta: Vec<f64>) -> PyResult<DVector<f64>> {
        (beta.len() == self.0.exposures())
            .then(|| beta.into())
            .ok_or_else(|| PyValueError::new_err("expected a start for each exposure"))
    }
}

#[pymethods]
impl NoisyInstruments {
    #[new]
    fn new(
        effects: PyReadonlyArray2<'_, f64>,
        se: PyReadonlyArray2<'_, f64>,
        correlation: PyReadonlyArray2<'_, f64>,
        ld: Option<PyReadonlyArray2<'_, f64>>,
    ) -> PyResult<Self> {
        let data = NoisyEffects {
            effects: matrix(&effects),
            se: matrix(&se),
            correlation: matrix(&correlation),
            ld: ld.as_ref().map(matrix),
        };
        data.checked().map(Self).map_err(to_python_error)
    }

    fn divw(&self, ld_inverse: Option<PyReadonlyArray2<'_, f64>>) -> PyResult<Option<Fit>> {
        let inverse = ld_inverse.as_ref().map(matrix);
        if inverse.as_ref().map(|m| m.shape()) != self.0.ld.as_ref().map(|m| m.shape()) {
            return Err(PyValueError::new_err("expected the inverse of the LD"));
        }
        Ok(debiased_ivw(&self.0, inverse.as_ref()).map(lists))
    }

    fn raps(&self, py: Python<'_>, start: Vec<f64>) -> PyResult<Option<Fit>> {
        let start = self.start(start)?;
        Ok(py.detach(|| robust_profile_score(&self.0, start).map(lists)))
    }

    /// The model with the least BIC, its invalid variants and its deviance.
    fn cml(
        &self,
        py: Python<'_>,
        start: Vec<f64>,
        penalty: f64,
    ) -> PyResult<Option<(Fit, Vec<bool>, f64)>> {
        let start = self.start(start)?;
        let best = py.detach(|| Cml::new(&self.0, penalty).select(&start));
        Ok(best.map(|best| (lists(best.slopes), best.invalid, best.deviance)))
    }

    /// The estimates from pairs of redraws, one after another, without those that failed.
    fn cml_redraws<'py>(
        &self,
        py: Python<'py>,
        start: Vec<f64>,
        penalty: f64,
        pairs: usize,
        seed: u64,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (start, cml) = (self.start(start)?, Cml::new(&self.0, penalty));
        let root = |square: &nalgebra::DMatrix<f64>| {
            (square.clone().cholesky().map(|factor| factor.unpack()))
                .ok_or_else(|| PyValueError::new_err("expected positive definite correlations"))
        };
        let (traits, ld) = (
            root(&self.0.correlation)?,
            self.0.ld.as_ref().map(root).transpose()?,
        );
        let pair = |index: usize| cml.redraw(&start, (&traits, ld.as_ref()), seed, index as u64);
        let draws = map_jobs(py, threads, pairs, pair)?;
        Ok(PyArray1::from_iter(
            py,
            draws.iter().flatten().flatten().flatten().copied(),
        ))
    }
}

/// For each row, the solution x of `lower` x = row.
#[pyfunction]
fn solve_lower<'py>(
    lower: PyReadonlyArray2<'py, f64>,
    rows: PyReadonlyArray2<'py, f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (mut columns, size) = (matrix(&rows).transpose(), lower.as_array().nrows());
    if lower.as_array().ncols() != size || columns.nrows() != size {
        return Err(PyValueError::new_err(
            "expected a square matrix as wide as the rows",
        ));
    }
    // Read by columns, NumPy's rows are the transpose.
    let upper = DMatrixView::from_slice(lower.as_slice()?, size, size);
    upper.tr_solve_upper_triangular_unchecked_mut(&mut columns);
    Ok(to_numpy(rows.py(), columns.transpose()))
}

/// HEIDI's p-value for each row of the outcomes' effects. The top variant is the first.
#[pyfunction]
fn heidi<'py>(
    exposure: (Vec<f64>, Vec<f64>),
    outcomes: (PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>),
    ld: PyReadonlyArray2<'py, f64>,
    people: f64,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, (beta, z), ld) = (ld.py(), exposure, matrix(&ld));
    let [effects, se] = [outcomes.0, outcomes.1].map(|rows| matrix(&rows).transpose());
    let count = beta.len();
    let sizes = [z.len(), ld.nrows(), ld.ncols(), effects.nrows()];
    if count < 2 || sizes != [count; 4] || se.shape() != effects.shape() {
        return Err(PyValueError::new_err(
            "expected the same two or more variants",
        ));
    }
    let test = Heidi {
        beta,
        z,
        ld,
        people,
    };
    let p = |row: usize| test.p_value(effects.column(row).as_slice(), se.column(row).as_slice());
    Ok(map_jobs(py, threads, effects.ncols(), p)?.into_pyarray(py))
}

/// A function of a distribution, at each value with its degrees of freedom.
#[pyfunction]
fn distribution<'py>(
    name: &str,
    values: PyReadonlyArrayDyn<'py, f64>,
    dof: PyReadonlyArrayDyn<'py, f64>,
) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
    let function = match name {
        "two_sided_p" => tails::two_sided_p,
        "student_neg_log10_p" => tails::student_neg_log10_p,
        "f_median" => tails::f_median,
        "chi_square_p" => tails::chi_square_p,
        "t_quantile" => tails::t_quantile,
        _ => return Err(PyValueError::new_err(format!("no function {name}"))),
    };
    let (py, values, dof) = (values.py(), values.as_array(), dof.as_array());
    let dof = (dof.broadcast(values.raw_dim()))
        .ok_or_else(|| PyValueError::new_err("expected degrees of freedom for each value"))?;
    let each = Zip::from(values).and(dof);
    let (is_long, evaluate) = (each.size() > 1000, || {
        each.map_collect(|&value, &dof| function(value, dof))
    });
    // Taking the GIL back can cost more than a few values do.
    let found = if is_long {
        py.detach(evaluate)
    } else {
        evaluate()
    };
    Ok(found.into_pyarray(py))
}

/// The observed statistic, and its draws in the blocks from `blocks.0` up to `blocks.1`.
#[pyfunction]
#[pyo3(signature = (statistic, effects, ld_root, seed, blocks, threads, outliers = 0))]
fn monte_carlo<'py>(
    statistic: &str,
    effects: PyReadonlyArray2<'py, f64>,
    ld_root: Option<PyReadonlyArray2<'py, f64>>,
    seed: u64,
    blocks: (u64, u64),
    threads: usize,
    outliers: usize,
) -> PyResult<(f64, Bound<'py, PyArray1<f64>>)> {
    let py = effects.py();
    let rows: Vec<_> = effects
        .as_array()
        .outer_iter()
        .map(|row| row.to_vec())
        .collect();
    let [bx, bx_se, by, by_se] = rows
        .try_into()
        .map_err(|_| PyValueError::new_err("expected four rows"))?;
    let effects = Effects::new(bx, bx_se, by, by_se).map_err(to_python_error)?;
    let (noise, variants) = (
        CorrelatedErrors(ld_root.as_ref().map(matrix)),
        effects.variants(),
    );
    if noise
        .0
        .as_ref()
        .is_some_and(|root| root.shape() != (variants, variants))
    {
        return Err(PyValueError::new_err(
            "expected a row of LD for each variant",
        ));
    }
    macro_rules! sample {
        ($statistic:expr) => {{
            let (statistic, count) = ($statistic, blocks.1.saturating_sub(blocks.0) as usize);
            let block = |index| statistic.block(Path::chosen(), seed, blocks.0 + index as u64);
            let draws = map_jobs(py, threads, count, block)?.concat();
            Ok((statistic.observed(), draws.into_pyarray(py)))
        }};
    }
    match statistic {
        "median" => sample!(WeightedMedian::new(effects, noise)),
        "mode" => sample!(WeightedMode::new(effects, noise)),
        "global" => sample!(GlobalTest::new(effects, noise)),
        "distortion" if outliers < variants => sample!(Distortion::new(effects, outliers)),
        _ => Err(PyValueError::new_err(format!("no statistic {statistic}"))),
    }
}

/// The eigenvalues of a symmetric matrix, in no order, and a row of the columns' projections for each.
#[pyfunction]
fn eigen_projections<'py>(
    symmetric: PyReadonlyArray2<'py, f64>,
    columns: PyReadonlyArray2<'py, f64>,
    threads: usize,
) -> PyResult<Projections<'py>> {
    let (py, columns) = (symmetric.py(), matrix(&columns));
    let size = columns.nrows();
    if symmetric.as_array().dim() != (size, size) {
        return Err(PyValueError::new_err(
            "expected a row for each row of the columns",
        ));
    }
    let symmetric = DMatrixView::from_slice(symmetric.as_slice()?, size, size);
    let found = run(py, threads, |control| {
        spectrum(symmetric, &columns, Path::chosen(), control)
    })?;
    Ok((
        found.eigenvalues.into_pyarray(py),
        to_numpy(py, found.projections.transpose()),
    ))
}

/// For each pair of columns of `projections`, a row of alpha, s_x, s_y, three likelihoods and convergence.
#[pyfunction]
fn link2_fits<'py>(
    eigenvalues: PyReadonlyArray1<'py, f64>,
    projections: PyReadonlyArray2<'py, f64>,
    pairs: Vec<(usize, usize)>,
    sizes: PyReadonlyArray1<'py, f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let py = eigenvalues.py();
    let (eigenvalues, projections, sizes) =
        (vector(&eigenvalues), matrix(&projections), vector(&sizes));
    require(
        projections.shape() == (eigenvalues.len(), sizes.len())
            && pairs.iter().all(|&(x, y)| x.max(y) < sizes.len())
            && eigenvalues.iter().chain(&sizes).all(|&value| value > 0.0),
        || "MR-link-2 needs a projection for each trait, and positive eigenvalues and sample sizes.".into(),
    )
    .map_err(to_python_error)?;
    let region = py.detach(|| Region::new(&eigenvalues));
    let rows = map_jobs(py, threads, pairs.len(), |pair| {
        let (x, y) = pairs[pair];
        let (c_x, c_y) = (projections.column(x), projections.column(y));
        let fit = region.fit(
            Path::chosen(),
            c_x.as_slice(),
            sizes[x],
            c_y.as_slice(),
            sizes[y],
        );
        let [full, no_effect, no_pleiotropy] = fit.nll;
        [
            fit.alpha,
            fit.s_x,
            fit.s_y,
            full,
            no_effect,
            no_pleiotropy,
            f64::from(fit.converged),
        ]
    })?;
    rows.into_flattened()
        .into_pyarray(py)
        .reshape([pairs.len(), 7])
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MONTE_CARLO_BLOCK", BLOCK)?;
    module.add_function(wrap_pyfunction!(eigen_projections, module)?)?;
    module.add_class::<NoisyInstruments>()?;
    module.add_function(wrap_pyfunction!(distribution, module)?)?;
    module.add_function(wrap_pyfunction!(solve_lower, module)?)?;
    module.add_function(wrap_pyfunction!(heidi, module)?)?;
    module.add_function(wrap_pyfunction!(monte_carlo, module)?)?;
    module.add_function(wrap_pyfunction!(link2_fits, module)?)
}
