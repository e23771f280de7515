//! Ridge regression that maximises the evidence, and least squares, in the Gram matrix's eigenbasis.

use super::{Estimate, Failure};
use crate::simd::{Lanes, Padded, Simd};

/// Twice the shape, and twice the rate, of the Gamma hyperpriors on both precisions.
const HYPERPRIOR: f64 = 2e-6;
const TOLERANCE: f64 = 1e-11;
const MAX_ITERATIONS: usize = 200_000;
/// An eigenvalue below this share of the largest is rounding error.
const SINGULAR: f64 = 1e-11;

/// One outcome's regression, along the eigenvectors.
pub(super) struct Rotated<'a> {
    pub eigenvalues: &'a Padded,
    /// The first column's axis.
    pub first: &'a Padded,
    pub xty: Padded,
    pub yty: f64,
    pub observations: f64,
}

impl Rotated<'_> {
    /// The first coefficient and its posterior SD, by MacKay's fixed point for the two precisions.
    #[inline(always)]
    pub fn ridge(&self, simd: impl Simd) -> Result<Estimate, Failure> {
        // The hyperpriors are vague only for an outcome of about unit variance.
        let variance = self.yty / self.observations;
        let unit = if (1.0 / 16.0..=16.0).contains(&variance) {
            1.0
        } else {
            variance
        };
        let (mut noise_precision, mut weight_precision) = (1.0 / variance, 1.0 / unit);
        for _ in 0..MAX_ITERATIONS {
            let penalty = weight_precision / noise_precision;
            let [mut used, mut squares, mut explained] = [Lanes::ZERO; 3];
            for (&eigenvalue, &xty) in self.eigenvalues.lanes().iter().zip(self.xty.lanes()) {
                let inverse = Lanes::ONE / (eigenvalue + Lanes::splat(penalty));
                let weight = xty * inverse;
                used = eigenvalue.mul_add(simd, inverse, used);
                squares = weight.mul_add(simd, weight, squares);
                explained = weight.mul_add(simd, xty, explained);
            }
            let (used, squares) = (used.sum(), squares.sum());
            let rss = (self.yty - explained.sum() - penalty * squares).max(0.0);
            weight_precision = (used + HYPERPRIOR) / (squares + HYPERPRIOR * unit);
            noise_precision = (self.observations - used + HYPERPRIOR) / (rss + HYPERPRIOR * unit);
            let next = weight_precision / noise_precision;
            if (next - penalty).abs() <= TOLERANCE * penalty {
                return Ok(self.first_coefficient(next, 1.0 / noise_precision));
            }
        }
        Err(Failure::NotConverged)
    }

    pub fn least_squares(&self) -> Result<Estimate, Failure> {
        let largest = self.eigenvalues.iter().copied().fold(0.0, f64::max);
        let freedom = self.observations - self.eigenvalues.len() as f64;
        if freedom < 1.0
            || self
                .eigenvalues
                .iter()
                .any(|&value| value <= SINGULAR * largest)
        {
            return Err(Failure::SingularDesign);
        }
        let explained: f64 = self
            .xty
            .iter()
            .zip(self.eigenvalues.iter())
            .map(|(xty, value)| xty * xty / value)
            .sum();
        Ok(self.first_coefficient(0.0, (self.yty - explained).max(0.0) / freedom))
    }

    fn first_coefficient(&self, penalty: f64, noise_variance: f64) -> Estimate {
        let (mut beta, mut variance) = (0.0, 0.0);
        for ((first, xty), eigenvalue) in self
            .first
            .iter()
            .zip(self.xty.iter())
            .zip(self.eigenvalues.iter())
        {
            beta += first * xty / (eigenvalue + penalty);
            variance += first * first / (eigenvalue + penalty);
        }
        Estimate {
            beta,
            se: (variance * noise_variance).sqrt(),
        }
    }
}
