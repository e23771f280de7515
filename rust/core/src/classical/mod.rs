//! The classical estimators' loops: the fits that allow for weak instruments, HEIDI, two bootstraps
//! and MR-PRESSO's null draws.
//!
//! Draws come in numbered blocks with a random stream each, so that a caller can ask for more
//! of them later, on any thread, and get the same values.

mod cml;
mod divw;
mod heidi;
mod instruments;
mod median;
mod mode;
mod noise;
mod presso;
mod raps;
pub mod tails;

pub use cml::{Cml, CmlFit};
pub use divw::debiased_ivw;
pub use heidi::Heidi;
pub use instruments::{NoisyEffects, Slopes};
pub use median::WeightedMedian;
pub use mode::WeightedMode;
pub use noise::CorrelatedErrors;
pub use presso::{Distortion, GlobalTest};
pub use raps::robust_profile_score;

use crate::simd::{Path, Simd};
use crate::{dispatch, error::require};
use noise::{Generator, WIDTH};

/// Draws in a block.
pub const BLOCK: usize = 8 * WIDTH;

/// Effects of the same variants on an exposure and an outcome.
#[derive(Clone, Debug)]
pub struct Effects {
    bx: Vec<f64>,
    bx_se: Vec<f64>,
    by: Vec<f64>,
    by_se: Vec<f64>,
}

impl Effects {
    pub fn new(
        bx: Vec<f64>,
        bx_se: Vec<f64>,
        by: Vec<f64>,
        by_se: Vec<f64>,
    ) -> crate::Result<Self> {
        let usable =
            |column: &Vec<f64>| column.len() == bx.len() && column.iter().all(|v| v.is_finite());
        require(
            bx.len() >= 2 && [&bx, &bx_se, &by, &by_se].into_iter().all(usable),
            || "Effects and standard errors must be finite, for two variants or more.".into(),
        )?;
        Ok(Self {
            bx,
            bx_se,
            by,
            by_se,
        })
    }

    pub fn variants(&self) -> usize {
        self.bx.len()
    }
}

/// A statistic of the data, with a distribution to draw from.
pub trait Resampled: Sync {
    fn observed(&self) -> f64;

    fn draw(&self, simd: impl Simd, generator: &mut Generator, draws: &mut [[f64; WIDTH]]);

    /// The draws of one block.
    fn block(&self, path: Path, seed: u64, index: u64) -> Vec<f64> {
        let mut draws = vec![[0.0; WIDTH]; BLOCK / WIDTH];
        let mut generator = Generator::new(seed, index);
        dispatch!(path, |simd| self.draw(simd, &mut generator, &mut draws));
        draws.into_flattened()
    }
}
