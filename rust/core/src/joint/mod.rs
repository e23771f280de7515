//! The joint model of a locus: which of its genes, if any, act on an outcome.
//!
//! The outcome's z-scores are N(R θ, σ² R), and θ is a sum of terms of four [`Kind`]s. The work has
//! three stages, of which only the first two read LD:
//!
//! 1. [`Exposures`] fine-maps each exposure once, and joins the signals that exposures share.
//! 2. [`reduce`] turns one outcome at the locus into a small [`Region`].
//! 3. [`weigh`] samples the terms of many regions together with their priors.

mod chain;
mod component;
mod exposures;
mod positions;
mod priors;
mod reduction;
mod region;
mod residuals;
mod signals;
mod tissues;
mod weighing;

pub use exposures::{Exposure, Exposures, FineMapped, Settings, fine_map};
pub use priors::Priors;
pub use reduction::reduce;
pub use region::Region;
pub use weighing::{Input, Plan, Verdict, Weighed, weigh};

use crate::simd::Lanes;

/// The SDs, in z-scores, of the normal mixture that effects are drawn from. Each has a lane.
pub const SCALES: Lanes = Lanes([2.5, 4.0, 7.0, 12.0, 20.0, 35.0, 60.0, 100.0]);

/// Of one exposure.
pub const MAX_SIGNALS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The exposure is causal, and moves the outcome in proportion at each of its signals.
    Gene,
    /// An unmeasured mediator has the exposure's variants, with effects of its own.
    Hidden,
    /// The variant behind an exposure's signal acts by another route.
    Eqtl,
    /// Any variant acts directly.
    Variant,
}

pub const KINDS: [Kind; 4] = [Kind::Gene, Kind::Hidden, Kind::Eqtl, Kind::Variant];
