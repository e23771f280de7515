//! Bayesian search over subsets of a regression's columns, from cross-products alone.

mod batch_means;
mod chain;
mod enumeration;
mod factor;
mod lane_walk;
mod model_fit;
mod permutations;
mod powers;
mod regression;
mod response_lanes;
mod row_updates;
mod sampler;
mod shotgun;
mod tally;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use chain::Chain;
pub use enumeration::{enumerate, model_count};
pub use factor::Factor;
pub use model_fit::ModelFit;
pub use permutations::{PermutationTest, Statistic};
pub use regression::{Gram, Noise, Regression, Sizes};
pub(crate) use sampler::CHAINS;
pub use sampler::{Sample, Stopping, sample};
pub use shotgun::shotgun;
pub use tally::{Model, Posterior, Tally};
