//! The one way in which LD reaches a kernel: take an `LdArg`, and call `view`.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use omicmr_core::error::require;
use omicmr_core::ld::{self as core, Ld, Source, StudyLd, View};
use pyo3::prelude::*;

use crate::arrays::{indices, vector};
use crate::genotypes::Panel;
use crate::runtime::{map_jobs, to_python_error};

/// A panel with the cache of its correlations.
#[pyclass(frozen)]
pub struct PanelRows(core::PanelRows);

#[pymethods]
impl PanelRows {
    #[new]
    fn new(panel: &Panel) -> Self {
        PanelRows(core::PanelRows::new(panel.0.clone()))
    }
}

#[derive(FromPyObject)]
enum Kernel<'py> {
    Genotypes(Bound<'py, PanelRows>),
    Matrix(PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>),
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
    Ok(ld.py().detach(|| study.noise_of(&z)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PanelRows>()?;
    module.add_function(wrap_pyfunction!(ld_rows, module)?)?;
    module.add_function(wrap_pyfunction!(noise_of, module)?)
}
