//! A store's shards. A row group takes milliseconds, so it is read on the calling thread.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use numpy::{IntoPyArray, PyReadonlyArray1};
use omicmr_core::store::{self, Bases};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

use crate::arrays::Array;
use crate::text::ArrowText;

type Singles<'py> = Array<'py, f32>;
/// A page's errors and frequencies.
type PageValues<'py> = (PyReadonlyArray1<'py, f32>, PyReadonlyArray1<'py, f64>);
/// The last fields of `omicmr.store.tiles.Tile`.
type TileColumns<'py> = (
    Option<Array<'py, i32>>,
    Singles<'py>,
    Singles<'py>,
    Option<Array<'py, f64>>,
    Option<Singles<'py>>,
    Option<Singles<'py>>,
);

#[pyclass(frozen)]
struct Shard(store::Shard);

#[pymethods]
impl Shard {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| store::Shard::open(path))
            .map(Shard)
            .map_err(unreadable)
    }

    /// The bytes of the columns that tell a page's sites, and its errors and frequencies.
    fn page<'py>(
        &self,
        py: Python<'py>,
        group: usize,
        telling: Vec<String>,
    ) -> PyResult<(Vec<u8>, Singles<'py>, Array<'py, f64>)> {
        let (bytes, se, eaf) = self.read(py, group, |page| {
            Ok((
                page.bytes(&telling)?,
                page.full_singles("se")?,
                page.doubles("eaf")?,
            ))
        })?;
        Ok((bytes, se.into_pyarray(py), eaf.into_pyarray(py)))
    }

    fn text(&self, py: Python<'_>, group: usize, name: &str) -> PyResult<ArrowText> {
        self.read(py, group, |page| page.text(name))
            .map(ArrowText::new)
    }

    fn positions<'py>(
        &self,
        py: Python<'py>,
        group: usize,
        name: &str,
    ) -> PyResult<Array<'py, f64>> {
        Ok(self
            .read(py, group, |page| page.positions(name))?
            .into_pyarray(py))
    }

    /// `wanted` says whether to read its sites, frequencies, sample sizes and p-values.
    fn tile<'py>(
        &self,
        group: usize,
        page: PageValues<'py>,
        wanted: [bool; 4],
    ) -> PyResult<TileColumns<'py>> {
        let (py, se, eaf) = (page.0.py(), page.0.as_slice()?, page.1.as_slice()?);
        let (site, beta, se, eaf, n, p) = self.read(py, group, |tile| {
            let site = wanted[0]
                .then(|| tile.places("site", se.len()))
                .transpose()?;
            let bases = Bases {
                se,
                eaf,
                site: site.as_deref(),
            };
            let errors = bases.errors(tile.full_singles("se_ratio")?);
            let ratios = wanted[1]
                .then(|| tile.full_singles("maf_ratio"))
                .transpose()?;
            let frequencies = ratios.map(|ratios| bases.frequencies(&ratios));
            let n = wanted[2].then(|| tile.full_singles("n")).transpose()?;
            let p = wanted[3].then(|| tile.singles("neg_log10_p")).transpose()?;
            Ok((site, tile.full_singles("beta")?, errors, frequencies, n, p))
        })?;
        Ok((
            site.map(|one| one.into_pyarray(py)),
            beta.into_pyarray(py),
            se.into_pyarray(py),
            eaf.map(|one| one.into_pyarray(py)),
            n.map(|one| one.into_pyarray(py)),
            p.map(|one| one.into_pyarray(py)),
        ))
    }
}

impl Shard {
    fn read<T: Send>(
        &self,
        py: Python<'_>,
        group: usize,
        read: impl FnOnce(store::RowGroup) -> store::Result<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| catch_unwind(AssertUnwindSafe(|| read(self.0.group(group)?))))
            .map_err(|_| unreadable("a page's header is wrong"))?
            .map_err(unreadable)
    }
}

fn unreadable(cause: impl Display) -> PyErr {
    PyOSError::new_err(cause.to_string())
}

/// The columns `se_ratio` and `maf_ratio` of a tile.
#[pyfunction]
fn stored_ratios<'py>(
    page: PageValues<'py>,
    site: PyReadonlyArray1<'py, i32>,
    se: PyReadonlyArray1<'py, f64>,
    eaf: Option<PyReadonlyArray1<'py, f64>>,
) -> PyResult<(Singles<'py>, Option<Singles<'py>>)> {
    let (py, se, eaf) = (
        site.py(),
        se.as_slice()?,
        eaf.as_ref().map(|one| one.as_slice()).transpose()?,
    );
    let bases = Bases {
        se: page.0.as_slice()?,
        eaf: page.1.as_slice()?,
        site: Some(site.as_slice()?),
    };
    let (se, eaf) = py.detach(|| {
        (
            bases.error_ratios(se),
            eaf.map(|eaf| bases.frequency_ratios(eaf)),
        )
    });
    Ok((se.into_pyarray(py), eaf.map(|one| one.into_pyarray(py))))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // The library panics at some damaged headers, which `Shard::read` reports as errors.
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !info
            .location()
            .is_some_and(|at| at.file().contains("parquet"))
        {
            print(info);
        }
    }));
    module.add_class::<Shard>()?;
    module.add_function(wrap_pyfunction!(stored_ratios, module)?)
}
