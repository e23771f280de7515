//! The one way in which LD reaches a kernel: take an `LdArg`, and call `view`.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use omicmr_core::error::require;
use omicmr_core::fine_mapping;
use omicmr_core::ld::check::{self, Checked};
use omicmr_core::ld::{self as core, Conditioner, Ld, Scores, Source, StudyLd, View};
use omicmr_core::simd::Path;
use omicmr_core::subsets::Stopping;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{indices, vector};
use crate::genotypes::Panel;
use crate::runtime::{detached, map_jobs, run, to_python_error};
use crate::subsets::posterior_to_dict;

/// A panel with the cache of its correlations.
#[pyclass(frozen)]
pub struct PanelRows(core::PanelRows);

#[pymethods]
impl PanelRows {
    #[new]
    fn new(panel: &Panel, pairwise: bool) -> Self {
        let make = if pairwise {
            core::PanelRows::pairwise
        } else {
            core::PanelRows::new
        };
        PanelRows(make(panel.0.clone()))
    }

    #[getter]
    fn is_pairwise(&self) -> bool {
        self.0.is_pairwise()
    }
}

/// An `omicmr.ld.sources.PublishedSource`.
#[derive(FromPyObject)]
struct PublishedRows(Py<PyAny>);

impl PublishedRows {
    fn ask(&self, method: &str, variant: usize, targets: &[usize]) -> Vec<f64> {
        let answer = Python::attach(|py| -> PyResult<_> {
            let targets = PyArray1::from_iter(py, targets.iter().map(|&target| target as i64));
            let values = self.0.call_method1(py, method, (variant, targets))?;
            Ok(vector(&values.extract::<PyReadonlyArray1<f64>>(py)?))
        });
        answer.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
    }
}

impl core::Published for PublishedRows {
    fn correlations(&self, variant: usize, targets: &[usize]) -> Vec<f64> {
        self.ask("row", variant, targets)
    }

    fn unknown(&self, variant: usize, targets: &[usize]) -> Vec<f64> {
        self.ask("unknown", variant, targets)
    }
}

#[derive(FromPyObject)]
enum Kernel<'py> {
    Genotypes(Bound<'py, PanelRows>),
    Matrix(PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>),
    Published(PublishedRows, PyReadonlyArray1<'py, f64>),
}

/// An `omicmr.Ld`.
#[derive(FromPyObject)]
pub struct LdArg<'py> {
    #[pyo3(attribute("_kernel"))]
    kernel: Kernel<'py>,
    #[pyo3(attribute("_places"))]
    places: PyReadonlyArray1<'py, i64>,
    #[pyo3(attribute("_flipped"))]
    flipped: Option<PyReadonlyArray1<'py, bool>>,
    people: f64,
}

impl<'py> LdArg<'py> {
    pub fn py(&self) -> Python<'py> {
        self.places.py()
    }

    /// It implements `Ld`, and may be used without the GIL and from any thread.
    pub fn view(&self) -> PyResult<View<'_>> {
        let source = match &self.kernel {
            Kernel::Genotypes(rows) => Source::Genotypes(&rows.get().0),
            Kernel::Published(rows, frequencies) => Source::Published {
                rows,
                frequencies: frequencies.as_slice()?,
            },
            Kernel::Matrix(r, frequencies) => Source::Matrix {
                r: r.as_slice()?,
                frequencies: frequencies.as_slice()?,
            },
        };
        let flipped = self.flipped.as_ref().map(vector).unwrap_or_default();
        View::new(source, indices(&self.places), flipped, self.people).map_err(to_python_error)
    }
}

/// Whole rows, through the cache.
#[pyfunction]
fn ld_rows<'py>(
    ld: LdArg<'py>,
    variants: PyReadonlyArray1<'py, i64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (view, variants) = (ld.view()?, indices(&variants));
    let inside = variants.iter().all(|&variant| variant < view.variants());
    require(inside, || "A variant is past the LD's rows.".into()).map_err(to_python_error)?;
    let rows = map_jobs(ld.py(), threads, variants.len(), |at| {
        view.row(variants[at])
    })?;
    let rows = Array2::from_shape_vec((variants.len(), view.variants()), rows.concat());
    Ok(rows.expect("rows have one length").into_pyarray(ld.py()))
}

/// The variance of z-scores about what a model of their signals expects.
#[pyfunction]
fn noise_of(
    ld: LdArg<'_>,
    z: PyReadonlyArray1<'_, f64>,
    sizes: PyReadonlyArray1<'_, f64>,
) -> PyResult<f64> {
    let (view, z) = (ld.view()?, vector(&z));
    let fits = z.len() == view.variants();
    require(fits, || "Each variant needs a z-score.".into()).map_err(to_python_error)?;
    let study = StudyLd::new(&view, &vector(&sizes)).map_err(to_python_error)?;
    detached(ld.py(), || study.noise_of(&z))
}

/// An `omicmr.methods.ld_check.Verdict`.
pub type Verdict = (Vec<usize>, bool, usize, usize);

pub fn verdict(fit: &check::Fit) -> Verdict {
    (
        fit.mismatched.clone(),
        fit.fits,
        fit.checked,
        fit.wrong_signs,
    )
}

/// For each row of each (LD, z, n), the fields of `omicmr.methods.ld_check.LdFit`.
#[pyfunction]
fn check_ld<'py>(
    py: Python<'py>,
    traits: Vec<(
        LdArg<'py>,
        PyReadonlyArray2<'py, f64>,
        PyReadonlyArray2<'py, f64>,
    )>,
    threads: usize,
) -> PyResult<Vec<Verdict>> {
    let views = traits.iter().map(|one| one.0.view());
    let views = views.collect::<PyResult<Vec<_>>>()?;
    let mut rows = Vec::new();
    for ((_, z, sizes), ld) in traits.iter().zip(&views) {
        let (shape, count) = (z.as_array().dim(), ld.variants());
        let whole = shape.1 == count && sizes.as_array().dim() == shape;
        require(whole, || "Each variant needs a z-score.".into()).map_err(to_python_error)?;
        let (z, sizes) = (z.as_slice()?, sizes.as_slice()?);
        rows.extend((0..shape.0).map(|row| Checked {
            ld,
            z: &z[row * count..][..count],
            sizes: &sizes[row * count..][..count],
        }));
    }
    let fits = run(py, threads, |control| check::check(&rows, control))?;
    Ok(fits.iter().map(verdict).collect())
}

/// One trait of `omicmr.Marginals`, with no absent effect.
#[derive(FromPyObject)]
struct Trait<'py> {
    score_z: PyReadonlyArray1<'py, f64>,
    sizes: PyReadonlyArray1<'py, f64>,
    eaf: PyReadonlyArray1<'py, f64>,
}

impl Trait<'_> {
    fn columns(&self) -> [Vec<f64>; 3] {
        [&self.score_z, &self.sizes, &self.eaf].map(vector)
    }
}

fn scores([z, sizes, frequencies]: &[Vec<f64>; 3]) -> Scores<'_> {
    Scores {
        z,
        sizes,
        frequencies,
    }
}

/// The fields of `Conditional`: the residuals, the unexplained shares, and the two variances.
#[pyfunction]
fn condition<'py>(
    effects: Trait<'py>,
    ld: LdArg<'py>,
    signals: Vec<usize>,
) -> PyResult<[Bound<'py, PyArray1<f64>>; 4]> {
    let (py, ld, columns) = (ld.py(), ld.view()?, effects.columns());
    let given = detached(py, || {
        let inside = signals.iter().all(|&signal| signal < ld.variants());
        require(inside, || "A variant is past the LD's rows.".into())?;
        Ok(Conditioner::new(&ld, scores(&columns), 0.0)?.given(&signals))
    });
    let given = given?.map_err(to_python_error)?;
    let fields = [
        given.left,
        given.unexplained,
        given.null_variance,
        given.variance,
    ];
    Ok(fields.map(|field| field.into_pyarray(py)))
}

/// The fields of `omicmr.methods.finemap.SearchPlan`.
#[derive(FromPyObject)]
struct SearchPlan {
    max_causal: usize,
    log_odds: f64,
    prior_variance: f64,
    max_unscreened: usize,
    precision: f64,
    max_sweeps: u64,
    keep: usize,
}

#[pyfunction]
fn fine_map<'py>(
    effects: Trait<'py>,
    ld: LdArg<'py>,
    plan: SearchPlan,
    seed: u64,
    threads: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let settings = fine_mapping::Settings {
        max_causal: plan.max_causal,
        log_odds: plan.log_odds,
        prior_variance: plan.prior_variance,
        max_unscreened: plan.max_unscreened,
        stopping: Stopping {
            precision: plan.precision,
            most_sweeps: plan.max_sweeps,
        },
        keep: plan.keep,
    };
    let (py, ld, columns) = (ld.py(), ld.view()?, effects.columns());
    let (found, signals) = run(py, threads, |control| {
        fine_mapping::fine_map(
            scores(&columns),
            &ld,
            settings,
            seed,
            Path::chosen(),
            control,
        )
    })?;
    let or_none = |place: Option<usize>| place.map_or(-1, |place| place as i64);
    let draws = Array2::from_shape_fn((found.draws.len(), settings.max_causal), |(row, at)| {
        or_none(found.draws[row].0.get(at).copied())
    });
    let shares = found.draws.iter().map(|draw| draw.1);
    let fields = posterior_to_dict(py, found.posterior)?;
    let inclusion_se = found.inclusion_se.map(|se| se.into_pyarray(py));
    fields.set_item("inclusion_se", inclusion_se)?;
    fields.set_item("draws", draws.into_pyarray(py))?;
    fields.set_item("draw_shares", PyArray1::from_iter(py, shares))?;
    let signals = signals.into_iter().map(or_none);
    fields.set_item("signals", PyArray1::from_iter(py, signals))?;
    Ok(fields)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PanelRows>()?;
    module.add_function(wrap_pyfunction!(ld_rows, module)?)?;
    module.add_function(wrap_pyfunction!(check_ld, module)?)?;
    module.add_function(wrap_pyfunction!(condition, module)?)?;
    module.add_function(wrap_pyfunction!(fine_map, module)?)?;
    module.add_function(wrap_pyfunction!(noise_of, module)?)
}
