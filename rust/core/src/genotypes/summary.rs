//! One variant's moments in a cohort.

use super::floats::{self, STRETCH};
use super::store::Row;
use super::{Cohort, above, popcount};
use crate::simd::{Lanes, Padded, Simd, dot};

#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// The mean allele count, or 0 without any call.
    pub mean: f64,
    /// The sum of squares about the mean.
    pub squares: f64,
    pub missing: u32,
    /// Σ(count - 1), for hard calls.
    pub(super) sum: i32,
    /// The mean of count - 1, which unlike `mean` is exactly odd in the choice of allele.
    pub(super) offset: f64,
}

impl Summary {
    pub fn is_common(&self, least_frequency: f64) -> bool {
        above(self.minor_frequency(), least_frequency)
    }

    /// Takes the centred counts to length 1, or to 0 if they do not vary.
    pub fn scale(&self) -> f64 {
        if self.squares > 0.0 {
            self.squares.sqrt().recip()
        } else {
            0.0
        }
    }

    pub fn minor_frequency(&self) -> f64 {
        if self.squares > 0.0 {
            0.5 * self.mean.min(2.0 - self.mean)
        } else {
            0.0
        }
    }
}

#[inline(always)]
pub(super) fn summarise(simd: impl Simd, row: &Row, cohort: &Cohort) -> Summary {
    let size = cohort.size();
    match row {
        Row::Calls(blocks) => {
            let [sum, squares, missing] = popcount::moments(blocks, &cohort.mask, size);
            let called = size as i64 - missing;
            let divisor = called.max(1) as f64;
            Summary {
                mean: (called + sum) as f64 / divisor,
                squares: (called * squares - sum * sum) as f64 / divisor,
                missing: missing as u32,
                sum: sum as i32,
                offset: sum as f64 / divisor,
            }
        }
        Row::Dosages(dosages) => {
            let weights = &cohort.weights;
            let absent = dosages
                .iter()
                .zip(weights.iter())
                .filter(|(x, w)| x.is_nan() & (**w > 0.0));
            let missing = absent.count();
            let mean =
                dot(simd, &centred(row, 0.0, cohort), weights) / (size - missing).max(1) as f64;
            let centred = centred(row, mean, cohort);
            // A constant dosage leaves only rounding error, which is no variance.
            let squares = Some(dot(simd, &centred, &centred)).filter(|&squares| squares > 1e-12);
            Summary {
                mean,
                squares: squares.unwrap_or(0.0),
                missing: missing as u32,
                ..Summary::default()
            }
        }
    }
}

#[inline(always)]
pub(super) fn centred(row: &Row, mean: f64, cohort: &Cohort) -> Padded {
    let mut centred = cohort.weights.clone();
    let mut decoded = [Lanes::ZERO; STRETCH];
    for (block, stretch) in centred.lanes_mut().chunks_mut(STRETCH).enumerate() {
        floats::decode(row, mean, block, &mut decoded);
        for (weight, decoded) in stretch.iter_mut().zip(&decoded) {
            *weight *= *decoded;
        }
    }
    centred
}
