//! The numerical kernels of omicmr, free of Python types.

pub mod classical;
pub mod control;
pub mod error;
pub mod fine_mapping;
pub mod genotypes;
pub mod grid;
pub mod instruments;
pub mod joint;
pub mod ld;
pub mod link;
pub mod link2;
pub mod penalised;
pub mod random;
pub mod robust;
pub mod scan;
pub mod signals;
pub mod simd;
pub mod sparse;
pub mod special;
pub mod spectrum;
pub mod store;
mod stored;
pub mod subsets;
pub mod susie;
pub mod text;

pub use control::Control;
pub use error::{Error, Result};
