//! The null distributions of MR-PRESSO's global and distortion tests.

use super::noise::{Generator, WIDTH};
use super::{CorrelatedErrors, Effects, Resampled};
use crate::simd::Simd;

/// Effects in units of the outcome's standard error, where every weight is 1.
fn weighted(values: &[f64], effects: &Effects) -> Vec<f64> {
    values
        .iter()
        .zip(&effects.by_se)
        .map(|(value, se)| value / se)
        .collect()
}

fn sum_of_products(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The sum of squared residuals, each against the slope that is fitted without its variant.
pub struct GlobalTest {
    x: Vec<f64>,
    x_se: Vec<f64>,
    y: Vec<f64>,
    predicted: Vec<f64>,
    noise: CorrelatedErrors,
}

impl GlobalTest {
    pub fn new(effects: Effects, noise: CorrelatedErrors) -> Self {
        let [x, x_se, y] =
            [&effects.bx, &effects.bx_se, &effects.by].map(|column| weighted(column, &effects));
        let (xy, xx) = (sum_of_products(&x, &y), sum_of_products(&x, &x));
        let predicted = x
            .iter()
            .zip(&y)
            .map(|(x, y)| x * (xy - x * y) / (xx - x * x))
            .collect();
        Self {
            x,
            x_se,
            y,
            predicted,
            noise,
        }
    }
}

impl Resampled for GlobalTest {
    fn observed(&self) -> f64 {
        self.y
            .iter()
            .zip(&self.predicted)
            .map(|(y, predicted)| (y - predicted).powi(2))
            .sum()
    }

    #[inline(always)]
    fn draw(&self, simd: impl Simd, generator: &mut Generator, draws: &mut [[f64; WIDTH]]) {
        let mut xs = vec![[0.0; WIDTH]; self.x.len()];
        let mut ys = xs.clone();
        for draws in draws {
            self.noise.fill(simd, generator, &mut xs, &mut ys);
            let (mut xy, mut xx, mut rss) = ([0.0; WIDTH], [0.0; WIDTH], [0.0; WIDTH]);
            for (j, (x, y)) in xs.iter_mut().zip(&mut ys).enumerate() {
                let (mean, se, predicted) = (self.x[j], self.x_se[j], self.predicted[j]);
                for i in 0..WIDTH {
                    x[i] = simd.mul_add(se, x[i], mean);
                    y[i] += predicted;
                    xy[i] = simd.mul_add(x[i], y[i], xy[i]);
                    xx[i] = simd.mul_add(x[i], x[i], xx[i]);
                }
            }
            for (x, y) in xs.iter().zip(&ys) {
                for i in 0..WIDTH {
                    let residual =
                        simd.mul_add(y[i], xx[i], -x[i] * xy[i]) / simd.mul_add(-x[i], x[i], xx[i]);
                    rss[i] = simd.mul_add(residual, residual, rss[i]);
                }
            }
            *draws = rss;
        }
    }
}

/// The change of the slope, relative to that of a subset. The observed subset lacks the m outliers;
/// a null one holds them, with k - 2m of the others drawn with replacement.
pub struct Distortion {
    slope: f64,
    /// The products xy and xx: of each variant that is no outlier, and summed over the outliers.
    others: Vec<[f64; 2]>,
    outliers: [f64; 2],
    picks: usize,
}

impl Distortion {
    /// The first `outliers` variants are the outliers.
    pub fn new(effects: Effects, outliers: usize) -> Self {
        let [x, y] = [&effects.bx, &effects.by].map(|column| weighted(column, &effects));
        let (split, picks) = (outliers.min(x.len()), x.len().saturating_sub(2 * outliers));
        Self {
            slope: sum_of_products(&x, &y) / sum_of_products(&x, &x),
            others: x
                .iter()
                .zip(&y)
                .skip(split)
                .map(|(x, y)| [x * y, x * x])
                .collect(),
            outliers: [&y, &x].map(|column| sum_of_products(&x[..split], column)),
            picks,
        }
    }

    #[inline(always)]
    fn against(&self, [xy, xx]: [f64; 2]) -> f64 {
        (self.slope * xx - xy) / xy.abs()
    }
}

impl Resampled for Distortion {
    fn observed(&self) -> f64 {
        self.against([0, 1].map(|product| self.others.iter().map(|pair| pair[product]).sum()))
    }

    #[inline(always)]
    fn draw(&self, _: impl Simd, generator: &mut Generator, draws: &mut [[f64; WIDTH]]) {
        let count = self.others.len() as u64;
        for draws in draws {
            let mut sums = [self.outliers; WIDTH];
            for _ in 0..self.picks {
                for (sum, bits) in sums.iter_mut().zip(generator.bits()) {
                    let [xy, xx] = self.others[((u64::from(bits) * count) >> 32) as usize];
                    *sum = [sum[0] + xy, sum[1] + xx];
                }
            }
            *draws = sums.map(|sums| self.against(sums));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Path;

    #[test]
    fn with_exact_exposure_effects_the_null_mean_is_that_of_leave_one_out_residuals() {
        let effects = Effects::new(vec![1.0; 5], vec![0.0; 5], vec![0.5; 5], vec![0.1; 5]).unwrap();
        let test = GlobalTest::new(effects, CorrelatedErrors(None));
        assert!(test.observed() < 1e-20);
        for path in Path::available() {
            let draws: Vec<f64> = (0..100)
                .flat_map(|block| test.block(path, 1, block))
                .collect();
            let mean = draws.iter().sum::<f64>() / draws.len() as f64;
            assert!((mean - 5.0 * (1.0 + 1.0 / 4.0)).abs() < 0.08);
        }
    }
}
