//! The methods that read a study's LD on demand, from a panel or a matrix.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use omicmr_core::simd::Path;
use omicmr_core::sparse::{self, Instruments, Outcome};
use omicmr_core::study_ld::{self as core, SummaryRegion};
use omicmr_core::subsets::Noise;
use pyo3::prelude::*;

use crate::arrays::{indices, vector};
use crate::genotypes::Panel;
use crate::instruments::Joint;
use crate::runtime::{run, to_python_error};
use crate::sparse::{Fit, Settings, to_python};

#[derive(FromPyObject)]
enum Source<'py> {
    Genotypes(Bound<'py, Panel>),
    Matrix(PyReadonlyArray2<'py, f64>),
}

/// The fields of `omicmr.methods.study_ld.StudyLd`.
#[derive(FromPyObject)]
struct StudyLd<'py> {
    source: Source<'py>,
    places: PyReadonlyArray1<'py, i64>,
    sizes: PyReadonlyArray1<'py, f64>,
    shrinkage: f64,
    noise_variance: f64,
}

impl StudyLd<'_> {
    fn to_core(&self) -> PyResult<core::StudyLd<'_>> {
        let source = match &self.source {
            Source::Genotypes(panel) => core::Source::Genotypes(&panel.get().0),
            Source::Matrix(r) => core::Source::Matrix(r.as_slice()?),
        };
        let (places, sizes) = (indices(&self.places), vector(&self.sizes));
        core::StudyLd::new(source, places, &sizes, self.shrinkage).map_err(to_python_error)
    }
}

/// The fields of `omicmr.methods.summary_sparse.SummaryProducts`.
#[derive(FromPyObject)]
struct SummaryProducts<'py> {
    ld: StudyLd<'py>,
    squares: PyReadonlyArray1<'py, f64>,
    xty: PyReadonlyArray1<'py, f64>,
    people: f64,
}

#[pyfunction]
fn fit_sparse_summaries<'py>(
    products: SummaryProducts<'py>,
    joint: Joint<'py>,
    seed: u64,
    settings: Settings,
    threads: usize,
) -> PyResult<Option<Fit<'py>>> {
    let (py, xty) = (products.xty.py(), vector(&products.xty));
    let squares = vector(&products.squares);
    let region = SummaryRegion::new(products.ld.to_core()?, squares, products.people)
        .map_err(to_python_error)?;
    let (joint, settings) = (joint.to_core(), settings.into());
    let variance = products.ld.noise_variance;
    let outcome = Outcome {
        xty: &xty,
        noise: Noise::Known { variance },
        seed,
    };
    let fit = run(py, threads, |control| {
        joint.check(xty.len())?;
        let path = Path::chosen();
        Instruments::new(&region, &joint)
            .map(|found| sparse::fit(&region, &found, &outcome, &settings, path, control))
            .transpose()
    })?;
    Ok(fit.map(|fit| to_python(py, fit)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_sparse_summaries, module)?)
}
