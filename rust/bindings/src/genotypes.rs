//! Genotype stores, panels and their cross-products.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use omicmr_core::genotypes::{self as core, Summary};
use omicmr_core::simd::Path;
use pyo3::prelude::*;

use crate::arrays::{indices, matrix, to_numpy, vector};
use crate::runtime::{run, to_python_error};

/// Up to about a millisecond of products, the hand-over to a pool costs more than it saves.
const MAX_CALLS_ALONE: usize = 100_000_000;

/// Allele counts or dosages of some variants in some people.
#[pyclass(frozen)]
pub struct Store(Arc<core::Store>);

#[pymethods]
impl Store {
    #[staticmethod]
    fn bed(path: PathBuf, people: usize, variants: usize) -> PyResult<Self> {
        core::Store::map_bed(&path, people, variants)
            .map(|store| Store(store.into()))
            .map_err(to_python_error)
    }

    #[staticmethod]
    fn packed(calls: PyReadonlyArray2<u8>, people: usize) -> PyResult<Self> {
        let (bytes, _) = calls
            .as_array()
            .as_standard_layout()
            .into_owned()
            .into_raw_vec_and_offset();
        let store = core::Store::from_packed(bytes, people);
        store
            .map(|store| Store(store.into()))
            .map_err(to_python_error)
    }

    #[staticmethod]
    fn counts(py: Python<'_>, counts: PyReadonlyArray2<f32>, threads: usize) -> PyResult<Self> {
        let (people, view) = (counts.shape()[1], counts.as_array());
        let rows = view.as_standard_layout();
        let values = rows.as_slice().expect("the standard layout is contiguous");
        run(py, threads, |_| core::Store::from_counts(values, people))
            .map(|store| Store(store.into()))
    }

    fn read<'py>(
        &self,
        py: Python<'py>,
        rows: PyReadonlyArray1<i64>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let rows = indices(&rows);
        run(py, threads, |_| self.0.read(&rows))?
            .into_pyarray(py)
            .reshape([rows.len(), self.0.people()])
    }
}

/// The people who count, among all those of a store.
#[pyclass(frozen)]
pub struct Cohort(pub Arc<core::Cohort>);

#[pymethods]
impl Cohort {
    #[new]
    fn new(members: PyReadonlyArray1<bool>) -> Self {
        Cohort(core::Cohort::new(&vector(&members)).into())
    }
}

pub fn to_traits(columns: &PyReadonlyArray2<f64>) -> core::Traits {
    let columns = matrix(columns);
    core::Traits::new(columns.as_slice().chunks(columns.nrows().max(1)))
}

/// Some rows of a store in a cohort. Its methods take places among those rows.
#[pyclass(frozen)]
pub struct Panel(pub core::Panel);

impl Panel {
    pub fn variants(&self, places: &PyReadonlyArray1<i64>) -> PyResult<Vec<usize>> {
        let variants = indices(places);
        self.0.check_variants(&variants).map_err(to_python_error)?;
        Ok(variants)
    }

    fn each<'py, T: numpy::Element>(
        &self,
        py: Python<'py>,
        field: impl Fn(&Summary) -> T,
    ) -> Bound<'py, PyArray1<T>> {
        PyArray1::from_iter(py, self.0.summaries().iter().map(field))
    }
}

#[pymethods]
impl Panel {
    #[new]
    fn new(
        py: Python<'_>,
        store: &Store,
        rows: PyReadonlyArray1<i64>,
        cohort: &Cohort,
        threads: usize,
    ) -> PyResult<Self> {
        let (store, rows, cohort) = (store.0.clone(), indices(&rows), cohort.0.clone());
        run(py, threads, |control| {
            core::Panel::new(store, rows, cohort, Path::chosen(), control)
        })
        .map(Panel)
    }

    /// The same variants in other people.
    fn among(&self, py: Python<'_>, cohort: &Cohort, threads: usize) -> PyResult<Self> {
        let cohorts = [cohort.0.clone()];
        run(py, threads, |control| self.0.among(&cohorts, control))
            .map(|mut panels| Panel(panels.remove(0)))
    }

    #[getter]
    fn people(&self) -> usize {
        self.0.people()
    }

    #[getter]
    fn frequencies<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        let called = |summary: &Summary| (summary.missing as usize) < self.0.people();
        self.each(py, |summary| {
            if called(summary) {
                summary.mean / 2.0
            } else {
                f64::NAN
            }
        })
    }

    #[getter]
    fn squares<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.each(py, |summary| summary.squares)
    }

    #[getter]
    fn missing<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        self.each(py, |summary| i64::from(summary.missing))
    }

    fn is_common<'py>(&self, py: Python<'py>, maf: f64) -> Bound<'py, PyArray1<bool>> {
        self.each(py, |summary| summary.is_common(maf))
    }

    fn gram<'py>(
        &self,
        py: Python<'py>,
        variants: PyReadonlyArray1<i64>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let variants = self.variants(&variants)?;
        Ok(to_numpy(
            py,
            run(py, threads, |control| self.0.gram(&variants, control))?,
        ))
    }

    fn ld<'py>(
        &self,
        py: Python<'py>,
        variants: PyReadonlyArray1<i64>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let variants = self.variants(&variants)?;
        Ok(to_numpy(
            py,
            run(py, threads, |control| self.0.ld(&variants, control))?,
        ))
    }

    fn correlations<'py>(
        &self,
        py: Python<'py>,
        probes: PyReadonlyArray1<i64>,
        targets: PyReadonlyArray1<i64>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (panel, probes, targets) = (&self.0, self.variants(&probes)?, self.variants(&targets)?);
        if probes.len() * targets.len() * panel.people() <= MAX_CALLS_ALONE {
            let alone = || panel.correlations(&panel.probes(&probes), &targets);
            return Ok(to_numpy(py, py.detach(alone)));
        }
        let correlations = run(py, threads, |control| {
            panel.correlations_in_shares(&panel.probes(&probes), &targets, control)
        })?;
        Ok(to_numpy(py, correlations))
    }

    fn project<'py>(
        &self,
        py: Python<'py>,
        variants: PyReadonlyArray1<i64>,
        traits: PyReadonlyArray2<f64>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (variants, traits) = (self.variants(&variants)?, to_traits(&traits));
        let products = run(py, threads, |control| {
            self.0.check_traits(&traits)?;
            self.0.project(&variants, &traits, control)
        })?;
        Ok(to_numpy(py, products))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Store>()?;
    module.add_class::<Cohort>()?;
    module.add_class::<Panel>()
}
