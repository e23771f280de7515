//! The private extension `omicmr._core`: converts arguments and runs the kernels without the GIL.

mod arrays;
mod classical;
mod genotypes;
mod grid;
mod instruments;
mod joint;
mod ld;
mod link;
mod mapped_files;
mod penalised;
mod robust;
mod runtime;
mod scan;
mod signals;
mod sparse;
mod store;
mod subsets;
mod susie;
mod text;

use pyo3::prelude::*;

/// glibc gives a tile's memory back to the system at once, so that the next tile faults it in again.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    runtime::register(module)?;
    genotypes::register(module)?;
    instruments::register(module)?;
    link::register(module)?;
    sparse::register(module)?;
    classical::register(module)?;
    subsets::register(module)?;
    penalised::register(module)?;
    text::register(module)?;
    mapped_files::register(module)?;
    ld::register(module)?;
    susie::register(module)?;
    joint::register(module)?;
    scan::register(module)?;
    store::register(module)?;
    signals::register(module)?;
    grid::register(module)?;
    robust::register(module)?;
    Ok(())
}
