//! Sparse MR-link, on cross-products alone: y = b X_E β + X_γ δ + ε, averaged over the sets γ of
//! variants that act on the outcome directly. docs/sparse-model.md derives it.

mod candidates;
mod chain;
mod columns;
mod effect;
mod fitting;
mod instruments;
mod neighbourhood;
mod prior;
mod quiet;
mod region;
mod scales;
mod summaries;
mod tilts;
mod trace;

pub use fitting::{Effort, Outcome, Posterior, Settings, fit};
pub use instruments::Instruments;
pub use prior::Prior;
pub(crate) use quiet::Bank;
pub use region::Region;
pub use summaries::{Statistics, fit_summaries};
