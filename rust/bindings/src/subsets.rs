//! Searches over the subsets of a regression's columns.

use nalgebra::DMatrix;
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use omicmr_core::error::require;
use omicmr_core::simd::Path;
use omicmr_core::subsets::{
    self, ModelFit, Noise, PermutationTest, Posterior, Sizes, Statistic, Stopping,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{matrix, vector};
use crate::runtime::{run_with_progress, to_python_error};

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;
type Fits<'py> = (Matrix<'py>, Matrix<'py>, Vector<'py>, Vector<'py>);

/// MR-BMA's regression: cross-products and priors, with the noise variance integrated out.
#[pyclass(frozen)]
pub struct Regression(pub subsets::Regression<DMatrix<f64>>);

#[pymethods]
impl Regression {
    #[new]
    #[pyo3(signature = (gram, xty, yty, observations, precision, log_odds, nuisances=0))]
    fn new(
        gram: PyReadonlyArray2<f64>,
        xty: PyReadonlyArray1<f64>,
        yty: f64,
        observations: u32,
        precision: PyReadonlyArray1<f64>,
        log_odds: PyReadonlyArray1<f64>,
        nuisances: usize,
    ) -> PyResult<Self> {
        let (gram, xty) = (matrix(&gram), vector(&xty));
        let noise = Noise::Unknown { observations, yty };
        require(gram.shape() == (xty.len(), xty.len()), || {
            "X'X does not match X'y.".into()
        })
        .and_then(|()| {
            subsets::Regression::new(
                gram,
                &xty,
                noise,
                &vector(&precision),
                &vector(&log_odds),
                &[],
            )
        })
        .map(|regression| Regression(regression.with_nuisance(nuisances)))
        .map_err(to_python_error)
    }

    /// For rows of columns, padded with -1: θ, the diagonal of A⁻¹, θ'Aθ and the log weight.
    fn fit<'py>(&self, py: Python<'py>, models: PyReadonlyArray2<i64>) -> PyResult<Fits<'py>> {
        let models = models.as_array();
        let columns = self.0.columns() as i64;
        require(models.iter().all(|&column| column < columns), || {
            "A model names a column that the regression lacks.".into()
        })
        .map_err(to_python_error)?;
        let (mut effects, mut variances) =
            (Array2::zeros(models.dim()), Array2::zeros(models.dim()));
        let (mut explained, mut log_weights) = (Vec::new(), Vec::new());
        py.detach(|| {
            let mut fit = ModelFit::default();
            for (row, model) in models.rows().into_iter().enumerate() {
                let members = model.iter().map_while(|&j| usize::try_from(j).ok());
                log_weights.push(fit.solve(&self.0, &members.collect::<Vec<_>>()));
                explained.push(fit.explained());
                for (place, (effect, variance)) in fit.effects().enumerate() {
                    (effects[[row, place]], variances[[row, place]]) = (effect, variance);
                }
            }
        });
        Ok((
            effects.into_pyarray(py),
            variances.into_pyarray(py),
            explained.into_pyarray(py),
            log_weights.into_pyarray(py),
        ))
    }

    #[pyo3(signature = (sizes, keep, threads, progress=None))]
    fn enumerate<'py>(
        &self,
        py: Python<'py>,
        sizes: (usize, usize),
        keep: usize,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let posterior = run_with_progress(py, threads, progress, |control| {
            subsets::enumerate(&self.0, to_sizes(sizes), keep, Path::chosen(), control)
        })?;
        posterior_to_dict(py, posterior)
    }

    #[pyo3(signature = (sizes, iterations, keep, seed, progress=None))]
    fn shotgun<'py>(
        &self,
        py: Python<'py>,
        sizes: (usize, usize),
        iterations: u64,
        keep: usize,
        seed: u64,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let posterior = run_with_progress(py, 1, progress, |control| {
            subsets::shotgun(
                &self.0,
                to_sizes(sizes),
                iterations,
                keep,
                seed,
                Path::chosen(),
                control,
            )
        })?;
        posterior_to_dict(py, posterior)
    }

    #[pyo3(signature = (sizes, precision, most_sweeps, keep, seed, threads, progress=None))]
    #[allow(clippy::too_many_arguments)]
    fn sample<'py>(
        &self,
        py: Python<'py>,
        sizes: (usize, usize),
        precision: f64,
        most_sweeps: u64,
        keep: usize,
        seed: u64,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (sizes, path) = (to_sizes(sizes), Path::chosen());
        let stopping = Stopping {
            precision,
            most_sweeps,
        };
        let sample = run_with_progress(py, threads, progress, |control| {
            subsets::sample(&self.0, sizes, stopping, keep, seed, path, control)
        })?;
        let fields = posterior_to_dict(py, sample.posterior)?;
        let width = sample.draws.iter().map(|draw| draw.0.len()).max();
        let draws =
            Array2::from_shape_fn((sample.draws.len(), width.unwrap_or(0)), |(row, place)| {
                sample.draws[row]
                    .0
                    .get(place)
                    .map_or(-1, |&column| column as i64)
            });
        let counts: Vec<i64> = sample.draws.iter().map(|draw| draw.1 as i64).collect();
        fields.set_item("inclusion_se", sample.inclusion_se.into_pyarray(py))?;
        fields.set_item("draws", draws.into_pyarray(py))?;
        fields.set_item("draw_counts", counts.into_pyarray(py))?;
        fields.set_item("sweeps", sample.sweeps)?;
        Ok(fields)
    }

    #[pyo3(signature = (x, y, sizes, sweeps, permutations, seed, threads, progress=None))]
    #[allow(clippy::too_many_arguments)]
    fn permute<'py>(
        &self,
        py: Python<'py>,
        x: PyReadonlyArray2<f64>,
        y: PyReadonlyArray1<f64>,
        sizes: (usize, usize),
        sweeps: Option<u64>,
        permutations: u64,
        seed: u64,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let test = PermutationTest {
            regression: &self.0,
            x: &matrix(&x),
            y: &vector(&y),
            sizes: to_sizes(sizes),
            statistic: sweeps.map_or(Statistic::Exact, |sweeps| Statistic::Sampled { sweeps }),
            seed,
            path: Path::chosen(),
        };
        let (observed, counts) = run_with_progress(py, threads, progress, |control| {
            test.run(permutations, control)
        })?;
        let counts: Vec<i64> = counts.into_iter().map(|count| count as i64).collect();
        Ok((
            observed.into_pyarray(py).into_any(),
            counts.into_pyarray(py).into_any(),
        ))
    }
}

pub fn to_sizes((min, max): (usize, usize)) -> Sizes {
    Sizes { min, max }
}

pub fn posterior_to_dict(py: Python<'_>, posterior: Posterior) -> PyResult<Bound<'_, PyDict>> {
    let (best, log_weights): (Vec<_>, Vec<_>) = posterior
        .best
        .into_iter()
        .map(|model| (model.columns, model.log_weight))
        .unzip();
    let fields = PyDict::new(py);
    fields.set_item("inclusion", posterior.inclusion.into_pyarray(py))?;
    fields.set_item("effects", posterior.effects.into_pyarray(py))?;
    fields.set_item("by_size", posterior.by_size.into_pyarray(py))?;
    fields.set_item("best", best)?;
    fields.set_item("best_log_weights", log_weights.into_pyarray(py))?;
    fields.set_item("log_evidence", posterior.log_evidence)?;
    fields.set_item("models", posterior.models)?;
    Ok(fields)
}

#[pyfunction]
fn model_count(columns: usize, sizes: (usize, usize)) -> f64 {
    subsets::model_count(columns, to_sizes(sizes))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Regression>()?;
    module.add_function(wrap_pyfunction!(model_count, module)?)
}
