//! From effects per allele to the z-scores in which signals are found.

use crate::dispatch;
use crate::simd::Path;
use crate::special::median;

/// Stands in for an unknown sample size. In so many people, no variant explains much of a trait.
const COUNTLESS: f64 = 1e9;

/// One trait's, with NaN for an absent effect. No sample size is unknown.
#[derive(Clone, Copy)]
pub struct Effects<'a> {
    pub beta: &'a [f64],
    pub se: &'a [f64],
    pub sizes: &'a [f64],
}

impl Effects<'_> {
    /// A variant's effect at a z-score of 1.
    pub fn unit(&self, at: usize) -> f64 {
        unit(self.beta[at], self.se[at], self.sizes[at])
    }

    /// The largest sample size, or NaN if none was known.
    pub fn people(&self) -> f64 {
        // Positive numbers are in the order of their bits, whose maximum has vector instructions.
        let bits = dispatch!(Path::chosen(), |simd| self
            .sizes
            .iter()
            .fold(0, |most, size| most.max(size.to_bits() as i64)));
        Some(f64::from_bits(bits as u64))
            .filter(|most| (1.0..COUNTLESS).contains(most))
            .unwrap_or(f64::NAN)
    }

    /// The z-scores against the trait's whole variance, which are linear in the effects.
    pub fn scores(&self, z: &mut Vec<f64>) {
        z.resize(self.beta.len(), 0.0);
        dispatch!(Path::chosen(), |simd| {
            for (((z, &beta), &se), &size) in
                z.iter_mut().zip(self.beta).zip(self.se).zip(self.sizes)
            {
                *z = beta / unit(beta, se, size);
            }
        });
    }
}

#[inline(always)]
fn unit(beta: f64, se: f64, size: f64) -> f64 {
    (se * se + beta * beta / size).sqrt()
}

/// Gives the sample sizes that are unknown the median of the others.
pub fn fill_sizes(sizes: &mut [f64]) {
    let is_known = |size: &f64| *size > 1.0;
    let known = dispatch!(Path::chosen(), |simd| sizes
        .iter()
        .filter(|size| is_known(size))
        .count());
    if known < sizes.len() {
        let typical = median(&mut sizes.iter().copied().filter(is_known).collect::<Vec<_>>());
        let typical = if typical.is_nan() { COUNTLESS } else { typical };
        sizes
            .iter_mut()
            .filter(|size| !is_known(size))
            .for_each(|size| *size = typical);
    }
}
