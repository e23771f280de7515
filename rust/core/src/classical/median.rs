//! The weighted median of the ratio estimates, and its parametric bootstrap.

use super::noise::{Generator, WIDTH};
use super::{CorrelatedErrors, Effects, Resampled};
use crate::simd::Simd;

/// A ratio and its weight.
pub(super) type Point = (f64, f64);

pub(super) fn sort(points: &mut [Point]) {
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
}

pub struct WeightedMedian {
    effects: Effects,
    noise: CorrelatedErrors,
    /// They sum to 1, and stay fixed in the bootstrap.
    weights: Vec<f64>,
}

impl WeightedMedian {
    pub fn new(effects: Effects, noise: CorrelatedErrors) -> Self {
        let pairs = effects.bx.iter().zip(&effects.by_se);
        let mut weights: Vec<f64> = pairs.map(|(bx, se)| (bx / se).powi(2)).collect();
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        Self {
            effects,
            noise,
            weights,
        }
    }
}

/// Interpolates at one half between the centres of the points' weights. `before` is the weight
/// that lies below all of them.
fn interpolate(points: &mut [Point], mut before: f64) -> Option<f64> {
    sort(points);
    for pair in points.windows(2) {
        let (low, high) = (pair[0], pair[1]);
        let (start, span) = (before + 0.5 * low.1, 0.5 * (low.1 + high.1));
        if start + span >= 0.5 {
            return (start <= 0.5).then(|| low.0 + (high.0 - low.0) * (0.5 - start) / span);
        }
        before += low.1;
    }
    None
}

impl WeightedMedian {
    fn of_all(&self, points: &mut Vec<Point>, ratios: impl Iterator<Item = f64>) -> f64 {
        points.clear();
        points.extend(ratios.zip(self.weights.iter().copied()));
        // Only rounding, with all the weight on the largest ratio, leaves the half unreached.
        interpolate(points, 0.0).unwrap_or(points[points.len() - 1].0)
    }

    /// Narrows, for all draws at once, to an interval with the median and few ratios inside.
    /// Gives its ends and the weight below it.
    #[inline(always)]
    fn bracket(&self, ratios: &[[f64; WIDTH]], centre: f64, reach: f64) -> [[f64; WIDTH]; 3] {
        let (mut low, mut high) = ([centre - reach; WIDTH], [centre + reach; WIDTH]);
        for _ in 0..ratios.len().ilog2() + 1 {
            let middle: [f64; WIDTH] = std::array::from_fn(|i| 0.5 * (low[i] + high[i]));
            let below = self.weight_below(ratios, &middle);
            for i in 0..WIDTH {
                low[i] = if below[i] < 0.5 { middle[i] } else { low[i] };
                high[i] = if below[i] < 0.5 { high[i] } else { middle[i] };
            }
        }
        // The interpolation may need the nearest ratio on either side.
        let (mut first, mut last) = ([f64::NEG_INFINITY; WIDTH], [f64::INFINITY; WIDTH]);
        for row in ratios {
            for i in 0..WIDTH {
                first[i] = if (row[i] < low[i]) & (row[i] > first[i]) {
                    row[i]
                } else {
                    first[i]
                };
                last[i] = if (row[i] >= high[i]) & (row[i] < last[i]) {
                    row[i]
                } else {
                    last[i]
                };
            }
        }
        [first, last, self.weight_below(ratios, &first)]
    }

    #[inline(always)]
    fn weight_below(&self, ratios: &[[f64; WIDTH]], limit: &[f64; WIDTH]) -> [f64; WIDTH] {
        let mut below = [0.0; WIDTH];
        for (row, &weight) in ratios.iter().zip(&self.weights) {
            for i in 0..WIDTH {
                below[i] += if row[i] < limit[i] { weight } else { 0.0 };
            }
        }
        below
    }
}

impl Resampled for WeightedMedian {
    fn observed(&self) -> f64 {
        let Effects { bx, by, .. } = &self.effects;
        self.of_all(&mut Vec::new(), by.iter().zip(bx).map(|(by, bx)| by / bx))
    }

    #[inline(always)]
    fn draw(&self, simd: impl Simd, generator: &mut Generator, draws: &mut [[f64; WIDTH]]) {
        let Effects {
            bx,
            bx_se,
            by,
            by_se,
        } = &self.effects;
        let mut x = vec![[0.0; WIDTH]; bx.len()];
        let mut ratios = x.clone();
        let (mut near, mut all) = (vec![(0.0, 0.0); bx.len()], Vec::new());
        let centre = self.observed();
        // The weighted mean of the ratios' standard errors.
        let reach = 2.0
            * (0..bx.len())
                .map(|j| self.weights[j] * by_se[j].hypot(centre * bx_se[j]) / bx[j].abs())
                .sum::<f64>();
        for draws in draws {
            self.noise.fill(simd, generator, &mut x, &mut ratios);
            for (j, (x, y)) in x.iter().zip(&mut ratios).enumerate() {
                let (bx, bx_se, by, by_se) = (bx[j], bx_se[j], by[j], by_se[j]);
                for i in 0..WIDTH {
                    y[i] = (by + by_se * y[i]) / (bx + bx_se * x[i]);
                }
            }
            let [first, last, before] = self.bracket(&ratios, centre, reach);
            for (i, draw) in draws.iter_mut().enumerate() {
                let mut count = 0;
                for (row, &weight) in ratios.iter().zip(&self.weights) {
                    near[count] = (row[i], weight);
                    count += usize::from((row[i] >= first[i]) & (row[i] <= last[i]));
                }
                *draw = interpolate(&mut near[..count], before[i])
                    .unwrap_or_else(|| self.of_all(&mut all, ratios.iter().map(|row| row[i])));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Path, Portable};

    #[test]
    fn bracketed_draws_equal_a_full_sort_on_every_path() {
        for variants in [3, 10, 80] {
            let column = |f: fn(f64) -> f64| (0..variants).map(|j| f(j as f64)).collect();
            let bx = column(|j| 1.1 + j.sin());
            let effects =
                Effects::new(bx, column(|_| 0.3), column(f64::cos), column(|_| 0.2)).unwrap();
            let median = WeightedMedian::new(effects.clone(), CorrelatedErrors(None));
            let mut x = vec![[0.0; WIDTH]; variants];
            let mut y = x.clone();
            CorrelatedErrors(None).fill(Portable, &mut Generator::new(5, 2), &mut x, &mut y);
            for path in Path::available() {
                for (i, draw) in median.block(path, 5, 2)[..WIDTH].iter().enumerate() {
                    let ratio = |j: usize| {
                        (effects.by[j] + 0.2 * y[j][i]) / (effects.bx[j] + 0.3 * x[j][i])
                    };
                    assert!(
                        (draw - median.of_all(&mut Vec::new(), (0..variants).map(ratio))).abs()
                            < 1e-10
                    );
                }
            }
        }
    }
}
