//! The prior on pleiotropy: how many variants carry it, which ones, and how strongly.

use crate::Result;
use crate::error::require;
use crate::simd::LANES;

#[derive(Clone, Debug)]
pub struct Prior {
    /// The probability that no variant acts on the outcome directly.
    pub none: f64,
    /// Otherwise their number, less one, is negative binomial, with this shape and a mean that is
    /// linear in the number of instruments after the first.
    pub shape: f64,
    pub extra_base: f64,
    pub extra_per_instrument: f64,
    pub most: usize,
    /// A gene's direct effects share one SD, which is one of these, with these probabilities. Its
    /// unit is the standard error of a variant with a frequency of one half.
    pub scales: Vec<f64>,
    pub scale_shares: Vec<f64>,
    /// A variant's greatest r² to an instrument puts it in a band. These are the edges between the
    /// bands, and the share of each, which its variants divide equally.
    pub band_edges: Vec<f64>,
    pub band_shares: Vec<f64>,
    /// The share that all variants divide equally.
    pub background: f64,
}

impl Prior {
    pub(crate) fn check(&self) -> Result<()> {
        let positive = [self.none, 1.0 - self.none, self.shape, self.background];
        let mut positive = (positive.iter().chain(&self.scales)).chain(&self.scale_shares);
        let valid = positive.all(|&value| value > 0.0)
            && self.extra_base > 0.0
            && self.extra_per_instrument >= 0.0
            && (1..=LANES).contains(&self.scales.len())
            && self.scale_shares.len() == self.scales.len()
            && !self.band_edges.is_empty()
            && self.band_shares.len() == self.band_edges.len() + 1
            && self.band_shares.iter().all(|&share| share >= 0.0);
        require(valid, || {
            "The sparse model's prior is not a distribution.".into()
        })
    }

    /// For each size k, P(k + 1) (k + 1)! / (P(k) k!): with a variant's weight, the prior odds of
    /// adding it. The factorials count the orders in which a set can be drawn.
    pub(super) fn growth(&self, instruments: usize) -> Vec<f64> {
        let mean = self.extra_base + self.extra_per_instrument * (instruments - 1) as f64;
        let ratio = mean / (mean + self.shape);
        let odds = |size: usize| match size as f64 {
            _ if size == self.most => 0.0,
            0.0 => (1.0 - self.none) / self.none * (1.0 - ratio).powf(self.shape),
            k => (k + 1.0) * ratio * (k - 1.0 + self.shape) / k,
        };
        (0..=self.most).map(odds).collect()
    }
}
