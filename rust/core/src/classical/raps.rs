//! The robust adjusted profile score (Zhao et al. 2020), with Huber's loss and balanced pleiotropy.
//!
//! The equations are those for several exposures and overlapping samples (Wang et al. 2021).

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use nalgebra::DVector;

use super::instruments::{NoisyEffects, Slopes, minimise, scale_rows, weighted_product};

/// Where the loss turns from a square to a line, which keeps 95% of the efficiency.
const HUBER: f64 = 1.345;
const MAX_ROUNDS: usize = 200;

fn huber(t: f64) -> [f64; 3] {
    if t.abs() <= HUBER {
        [0.5 * t * t, t, 1.0]
    } else {
        [HUBER * (t.abs() - 0.5 * HUBER), HUBER.copysign(t), 0.0]
    }
}

/// For a standard normal residual, the means of the loss, its squared slope and its curvature.
fn huber_means() -> [f64; 3] {
    let outside = libm::erfc(HUBER * FRAC_1_SQRT_2);
    let edge = 2.0 * HUBER * (-0.5 * HUBER * HUBER).exp() / TAU.sqrt();
    let squares = 1.0 - outside - edge;
    let clipped = HUBER * HUBER * outside;
    [
        0.5 * (squares - clipped) + edge,
        squares + clipped,
        1.0 - outside,
    ]
}

/// The variance of direct effects at which the total loss is `target`, or 0 if it is already less.
fn pleiotropy(data: &NoisyEffects, beta: &DVector<f64>, target: f64) -> f64 {
    let residuals = data.residuals(beta);
    let mut spread = 0.0;
    // The loss is convex in the spread, so Newton's steps rise to the root.
    for _ in 0..MAX_ROUNDS {
        let (mut excess, mut slope) = (-target, 0.0);
        for (e, v) in residuals.values.iter().zip(&residuals.variances) {
            let t = e / (v + spread).sqrt();
            let [loss, first, _] = huber(t);
            (excess, slope) = (excess + loss, slope + 0.5 * first * t / (v + spread));
        }
        if excess <= 1e-12 * target {
            break;
        }
        spread += excess / slope;
    }
    spread
}

/// Starts from `beta`. LD leaves the estimate as it is, and enters its standard error.
pub fn robust_profile_score(data: &NoisyEffects, mut beta: DVector<f64>) -> Option<Slopes> {
    let [mean_loss, mean_square, mean_curvature] = huber_means();
    let target = (data.variants() - data.exposures()) as f64 * mean_loss;
    let mut spread = pleiotropy(data, &beta, target);
    for rounds_left in (0..MAX_ROUNDS).rev() {
        (beta, _) = minimise(beta, |at| Some(data.local(at, spread, |_, t| huber(t))))?;
        let before = std::mem::replace(&mut spread, pleiotropy(data, &beta, target));
        if (spread - before).abs() <= 1e-8 * spread {
            break;
        } else if rounds_left == 0 {
            return None;
        }
    }

    let residuals = data.residuals(&beta);
    let variances = residuals.variances.add_scalar(spread);
    let (weights, c) = (variances.map(f64::recip), data.covariances(&residuals));
    let scores = scale_rows(data.fitted(&residuals, &variances), &weights.map(f64::sqrt));
    // The fitted effects' own variance is no information.
    let signal = scores.tr_mul(&scores) - data.error_gram(&weights)
        + weighted_product(&c, &weights.component_mul(&weights), &c);
    let inverse = (signal * mean_curvature).cholesky()?.inverse();
    let variance = scores.tr_mul(&data.correlate(scores.clone())) * mean_square;
    Slopes::sandwich(beta, &inverse, &variance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_means_are_the_integrals() {
        let mut sums = [0.0; 3];
        for t in (-80_000..80_000).map(|step| (f64::from(step) + 0.5) * 1e-4) {
            let [loss, first, second] = huber(t);
            for (sum, value) in sums.iter_mut().zip([loss, first * first, second]) {
                *sum += 1e-4 * value * (-0.5 * t * t).exp() / TAU.sqrt();
            }
        }
        for (sum, mean) in sums.iter().zip(huber_means()) {
            assert!((sum - mean).abs() < 1e-6);
        }
    }
}
