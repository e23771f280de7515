//! The joint model: which gene, if any, is behind each signal of an outcome, and by what route.
//!
//! docs/joint-model.md states the model. The work has three stages, of which the last needs no LD:
//!
//! 1. Each exposure's [`Signals`](crate::signals::Signals) are found once.
//! 2. [`reduce`] finds an outcome's signals in a stretch, and holds the exposures' against them.
//! 3. [`weigh`] joins an outcome's signals and genes into loci, learns the priors and samples each locus.

mod chain;
mod claims;
mod exposures;
mod genome;
mod learning;
mod locus;
mod priors;
mod proportion;
mod reduction;
mod region;
mod rows;
mod weak_effects;
mod weighing;

pub use exposures::{Exposure, Exposures};
pub use genome::{Gene, Genome};
pub use priors::{Priors, Rates, Routes};
pub use reduction::{Outcome, Settings, reduce};
pub use region::Region;
pub use rows::Rows;
pub use weighing::{Input, Plan, learn_together, weigh};

use crate::simd::Lanes;

/// The SDs, in z-scores, of the normal mixture that effects are drawn from. Each has a lane.
pub const SCALES: Lanes = Lanes([2.5, 4.0, 7.0, 12.0, 20.0, 35.0, 60.0, 100.0]);
