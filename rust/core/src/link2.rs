//! The likelihood of MR-link-2, maximised with and without a causal effect and pleiotropy.
//!
//! Scaled to unit noise, the exposure's and the outcome's projections on a component with
//! eigenvalue l have covariance I + l M, for one positive semi-definite 2 by 2 matrix M. No causal
//! effect makes M diagonal, and no pleiotropy gives it rank one. Along M's own axes the likelihood
//! splits into two problems of one variance each, and given those the best axes have a closed form.
//! A grid over both variances finds the basin of the global maximum, and those two steps polish it.

use std::f64::consts::TAU;

use crate::dispatch;
use crate::simd::{LANES, Lanes, Path, Simd, dot};

/// The grid holds 0, then variances in this ratio, from a share of the noise on the largest
/// component up to far more than a sample's size.
const GRID_RATIO: f64 = 1.5;
const GRID_START: f64 = 0.02;
const GRID_POINTS: usize = 64;
const TOLERANCE: f64 = 1e-12;
const MAX_ROUNDS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fit {
    /// NaN if the exposure has no genetic variance.
    pub alpha: f64,
    /// The variances of one variant's effect on the exposure, and of its direct effect on the outcome.
    pub s_x: f64,
    pub s_y: f64,
    /// The least negative log-likelihoods: of the full model, with alpha = 0 and with s_y = 0.
    pub nll: [f64; 3],
    pub converged: bool,
}

/// M as the angle of its first axis and its variances along both.
#[derive(Clone, Copy)]
struct Axes {
    angle: f64,
    variances: [f64; 2],
}

/// The sums of xx, xy and yy.
type Moments = [f64; 3];

/// The angle at which the quadratic form is least.
fn least_direction([xx, xy, yy]: Moments) -> f64 {
    0.5 * (-2.0 * xy).atan2(yy - xx)
}

fn least_value([xx, xy, yy]: Moments) -> f64 {
    0.5 * (xx + yy) - (0.25 * (xx - yy).powi(2) + xy * xy).sqrt()
}

/// What all pairs of traits in a region share.
pub struct Region {
    /// Padded with zeros, which add nothing to any sum, to whole vectors.
    eigenvalues: Vec<f64>,
    components: usize,
    grid: Vec<GridPoint>,
}

struct GridPoint {
    variance: f64,
    log_determinant: f64,
}

impl Region {
    /// The eigenvalues must be positive.
    pub fn new(eigenvalues: &[f64]) -> Self {
        let components = eigenvalues.len();
        let start = GRID_START / eigenvalues.iter().copied().fold(0.0, f64::max);
        let mut eigenvalues = eigenvalues.to_vec();
        eigenvalues.resize(components.next_multiple_of(LANES), 0.0);
        let steps = (1..GRID_POINTS as i32).map(|step| start * GRID_RATIO.powi(step - 1));
        let grid = std::iter::once(0.0).chain(steps).map(|variance| GridPoint {
            variance,
            log_determinant: log_determinant(&eigenvalues, variance),
        });
        Self {
            grid: grid.collect(),
            eigenvalues,
            components,
        }
    }

    /// `c_x` and `c_y` are the projections of the standardised effects; `n_x` and `n_y` the sample sizes.
    pub fn fit(&self, path: Path, c_x: &[f64], n_x: f64, c_y: &[f64], n_y: f64) -> Fit {
        let mut products = [0; 3].map(|_| vec![0.0; self.eigenvalues.len()]);
        let mut constant = 0.0;
        for (i, l) in self.eigenvalues[..self.components].iter().enumerate() {
            let (x, y) = (c_x[i] * (n_x / l).sqrt(), c_y[i] * (n_y / l).sqrt());
            (products[0][i], products[1][i], products[2][i]) = (x * x, x * y, y * y);
            constant += (TAU * l / (n_x * n_y).sqrt()).ln();
        }
        let pair = Pair {
            region: self,
            products,
        };
        let (full, deviances, converged) = dispatch!(path, |simd| pair.maximise(simd));
        let ((sin, cos), [first, second]) = (full.angle.sin_cos(), full.variances);
        let exposure = first * cos * cos + second * sin * sin;
        // Rounding leaves a trace of variance when the first axis is the outcome's.
        let exposure = if exposure > 1e-20 * (first + second) {
            exposure
        } else {
            f64::NAN
        };
        Fit {
            alpha: (first - second) * sin * cos / exposure * (n_x / n_y).sqrt(),
            s_x: exposure / n_x,
            s_y: first * second / exposure / n_y,
            nll: deviances.map(|deviance| constant + 0.5 * deviance),
            converged,
        }
    }
}

fn log_determinant(eigenvalues: &[f64], variance: f64) -> f64 {
    let product = |chunk: &[f64]| chunk.iter().map(|l| 1.0 + l * variance).product::<f64>();
    eigenvalues
        .chunks(LANES)
        .map(|chunk| product(chunk).ln())
        .sum()
}

#[derive(Clone, Copy, PartialEq)]
enum Model {
    Full,
    NoEffect,
    NoPleiotropy,
}

struct Pair<'a> {
    region: &'a Region,
    /// xx, xy and yy of each component, at unit noise.
    products: [Vec<f64>; 3],
}

impl Pair<'_> {
    /// The full model's M, and the three models' deviances in the order of [`Fit::nll`].
    #[inline(always)]
    fn maximise(&self, simd: impl Simd) -> (Axes, [f64; 3], bool) {
        let grid = &self.region.grid;
        let mut moments = Vec::with_capacity(grid.len());
        for point in grid {
            moments.push(self.moments(simd, point.variance));
        }
        let mut converged = true;
        let mut fits: Vec<(Axes, f64)> = Vec::new();
        for model in [Model::NoEffect, Model::NoPleiotropy, Model::Full] {
            let mut axes = self.grid_start(&moments, model);
            converged &= self.polish(simd, &mut axes, model);
            fits.push((axes, self.deviance(simd, axes)));
        }
        let mut best = fits[2];
        // The full model contains the reduced ones, so a better fit of theirs marks a better basin.
        for &(mut axes, deviance) in &fits[..2] {
            if deviance < best.1 - TOLERANCE * deviance.abs() {
                converged &= self.polish(simd, &mut axes, Model::Full);
                best = (axes, self.deviance(simd, axes));
            }
        }
        (best.0, [best.1, fits[0].1, fits[1].1], converged)
    }

    fn grid_start(&self, moments: &[Moments], model: Model) -> Axes {
        let grid = &self.region.grid;
        let contrast = |i: usize, j: usize| [0, 1, 2].map(|m| moments[i][m] - moments[j][m]);
        let mut best = (f64::INFINITY, 0, 0);
        for i in 0..grid.len() {
            let seconds = match model {
                Model::NoEffect => grid.len(),
                Model::NoPleiotropy => 1,
                Model::Full => i + 1,
            };
            for j in 0..seconds {
                let misfit = match model {
                    Model::NoEffect => moments[i][0] + moments[j][2],
                    _ => least_value(contrast(i, j)) + moments[j][0] + moments[j][2],
                };
                let deviance = misfit + grid[i].log_determinant + grid[j].log_determinant;
                if deviance < best.0 {
                    best = (deviance, i, j);
                }
            }
        }
        let (_, i, j) = best;
        // Equal variances have no axes, so those are taken from the next step up.
        let tilted = contrast(i.max(j + 1).min(grid.len() - 1), j);
        let angle = if model == Model::NoEffect {
            0.0
        } else {
            least_direction(tilted)
        };
        Axes {
            angle,
            variances: [grid[i].variance, grid[j].variance],
        }
    }

    #[inline(always)]
    fn polish(&self, simd: impl Simd, axes: &mut Axes, model: Model) -> bool {
        let mut squares = vec![0.0; self.region.eigenvalues.len()];
        for _ in 0..MAX_ROUNDS {
            for axis in 0..if model == Model::NoPleiotropy { 1 } else { 2 } {
                let weights = axis_weights(axes.angle, axis);
                let [xx, xy, yy] = &self.products;
                for (((square, xx), xy), yy) in squares.iter_mut().zip(xx).zip(xy).zip(yy) {
                    *square = weights[0] * xx + weights[1] * xy + weights[2] * yy;
                }
                axes.variances[axis] = self.best_variance(simd, &squares, axes.variances[axis]);
            }
            if model == Model::NoEffect || axes.variances[0] == axes.variances[1] {
                return true;
            }
            let (first, second) = (
                self.moments(simd, axes.variances[0]),
                self.moments(simd, axes.variances[1]),
            );
            let contrast = [0, 1, 2].map(|m| first[m] - second[m]);
            let angle = least_direction(contrast);
            let turn = (angle - std::mem::replace(&mut axes.angle, angle))
                .sin()
                .abs();
            // The angle is known only as well as the contrast stands out from the rounding of its terms.
            let sharpness = (contrast[0] - contrast[2]).hypot(2.0 * contrast[1]);
            if turn * sharpness <= TOLERANCE * (first[0] + first[2] + second[0] + second[2]) {
                return true;
            }
        }
        false
    }

    /// The nearest minimum of Σ log(1 + l v) + square / (1 + l v) over v ≥ 0, by bracketed Newton steps.
    #[inline(always)]
    fn best_variance(&self, simd: impl Simd, squares: &[f64], mut variance: f64) -> f64 {
        let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
        let eigenvalues = self.region.eigenvalues.as_chunks::<LANES>().0;
        for _ in 0..200 {
            let [mut slope, mut bend, mut information] = [Lanes::ZERO; 3];
            for (&l, &square) in eigenvalues.iter().zip(squares.as_chunks::<LANES>().0) {
                let precision =
                    Lanes::ONE / Lanes(l).mul_add(simd, Lanes::splat(variance), Lanes::ONE);
                let (rate, excess) = (Lanes(l) * precision, Lanes(square) * precision - Lanes::ONE);
                slope -= rate * excess;
                bend += rate * rate * (excess + excess + Lanes::ONE);
                information += rate * rate;
            }
            let (slope, information) = (slope.sum(), information.sum());
            *(if slope > 0.0 { &mut high } else { &mut low }) = variance;
            let next = (variance - slope / bend.sum().max(0.1 * information)).max(0.0);
            // Convergence is quadratic, and the information gives the variance's own scale.
            if (next - variance).powi(2) * information < TOLERANCE {
                return next;
            }
            variance = if low < next && next < high {
                next
            } else {
                0.5 * (low.max(0.0) + high)
            };
        }
        variance
    }

    #[inline(always)]
    fn moments(&self, simd: impl Simd, variance: f64) -> Moments {
        let mut sums = [Lanes::ZERO; 3];
        for (i, &l) in self
            .region
            .eigenvalues
            .as_chunks::<LANES>()
            .0
            .iter()
            .enumerate()
        {
            let precision = Lanes::ONE / Lanes(l).mul_add(simd, Lanes::splat(variance), Lanes::ONE);
            for (sum, products) in sums.iter_mut().zip(&self.products) {
                *sum = precision.mul_add(simd, Lanes(products.as_chunks().0[i]), *sum);
            }
        }
        sums.map(Lanes::sum)
    }

    #[inline(always)]
    fn deviance(&self, simd: impl Simd, axes: Axes) -> f64 {
        let mut deviance = 0.0;
        for (axis, variance) in axes.variances.into_iter().enumerate() {
            deviance += dot(
                simd,
                &axis_weights(axes.angle, axis),
                &self.moments(simd, variance),
            );
            deviance += log_determinant(&self.region.eigenvalues, variance);
        }
        deviance
    }
}

/// The weights of xx, xy and yy in the squared coordinate along the first or the second axis.
fn axis_weights(angle: f64, axis: usize) -> [f64; 3] {
    let (sin, cos) = angle.sin_cos();
    let (x, y) = if axis == 0 { (cos, sin) } else { (-sin, cos) };
    [x * x, 2.0 * x * y, y * y]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_eigenvalues_give_the_moment_estimates() {
        // The projections' mean squares and product are 5, 5 and 3, so M is [[4, 3], [3, 4]].
        let (c_x, c_y) = ([3.0, 1.0], [1.0, 3.0]);
        for path in Path::available() {
            let fit = Region::new(&[1.0, 1.0]).fit(path, &c_x, 1.0, &c_y, 1.0);
            assert!(fit.converged);
            assert!((fit.alpha - 0.75).abs() < 1e-9 && (fit.s_x - 4.0).abs() < 1e-9);
            assert!((fit.s_y - 1.75).abs() < 1e-9);
            assert!((fit.nll[1] - fit.nll[0] - (25.0f64 / 16.0).ln()).abs() < 1e-9);
        }
    }

    #[test]
    fn an_exposure_without_signal_has_no_estimate() {
        let fit = Region::new(&[2.0, 1.0]).fit(Path::chosen(), &[0.0, 0.0], 1.0, &[5.0, 4.0], 1.0);
        assert!(fit.alpha.is_nan());
    }
}
