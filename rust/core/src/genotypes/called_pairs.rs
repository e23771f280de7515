//! The correlation of two variants among the people who have a call at both.
//!
//! Giving a missing call the mean shrinks r. That is right for the study's own people, whose effects
//! were estimated so. For other people it leaves a part of every strong signal unexplained.

use super::Panel;
use super::popcount::called_moments;
use super::store::Row;
use crate::dispatch;

/// Fewer missing calls than this share change a correlation by less than its sampling error.
const NEGLIGIBLE: f64 = 0.01;

impl Panel {
    pub fn lacks_calls(&self, variant: usize) -> bool {
        f64::from(self.summaries()[variant].missing) > NEGLIGIBLE * self.people() as f64
    }

    /// 0 if either variant does not vary among those people.
    pub fn called_correlation(&self, first: usize, second: usize) -> f64 {
        let [n, x, y, xx, yy, xy] = match (self.row(first), self.row(second)) {
            (Row::Calls(first), Row::Calls(second)) => dispatch!(self.path(), |_simd| {
                called_moments(first, second, &self.cohort.mask)
            })
            .map(|sum| sum as f64),
            (Row::Dosages(first), Row::Dosages(second)) => {
                let mut sums = [0.0; 6];
                let people = std::iter::zip(first, second).zip(self.cohort.weights.iter());
                for ((&x, &y), _) in people.filter(|((x, y), w)| **w > 0.0 && !(*x + *y).is_nan()) {
                    let (x, y) = (f64::from(x) - 1.0, f64::from(y) - 1.0);
                    let terms = [1.0, x, y, x * x, y * y, x * y];
                    std::iter::zip(&mut sums, terms).for_each(|(sum, term)| *sum += term);
                }
                sums
            }
            _ => unreachable!("two variants come from one store"),
        };
        let (first, second) = (n * xx - x * x, n * yy - y * y);
        // A constant dosage leaves only rounding error, which is no variance.
        if first.min(second) > 1e-9 * n {
            (n * xy - x * y) / (first * second).sqrt()
        } else {
            0.0
        }
    }
}
