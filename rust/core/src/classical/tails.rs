//! Tail probabilities of the usual tests. NaN in gives NaN out.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LN_10, SQRT_2};

use statrs::distribution::{ContinuousCDF, FisherSnedecor, StudentsT};
use statrs::function::beta::{checked_beta_reg, ln_beta};
use statrs::function::{erf::erfc_inv, gamma::checked_gamma_ur};

use crate::special::log_normal_tail;

/// From Student's t, or from the normal distribution if `dof` is infinite.
pub fn two_sided_p(statistic: f64, dof: f64) -> f64 {
    if dof.is_infinite() {
        return libm::erfc(statistic.abs() * FRAC_1_SQRT_2);
    }
    if statistic.is_nan() || dof.is_nan() {
        return f64::NAN;
    }
    checked_beta_reg(dof / 2.0, 0.5, dof / (dof + statistic * statistic)).unwrap_or(f64::NAN)
}

/// -log10 of `two_sided_p`, and finite however large the statistic is.
pub fn student_neg_log10_p(statistic: f64, dof: f64) -> f64 {
    let ratio = statistic * statistic / dof;
    let log_p = if dof >= 200.0 && ratio < 0.1 {
        // Hill's (1970) transformation to a normal deviate, which is far quicker, and as exact here.
        let (y, b) = ((dof - 0.5) * ratio.ln_1p(), 48.0 * (dof - 0.5).powi(2));
        let higher = (((0.4 * y + 3.3) * y + 24.0) * y + 85.5) / (0.8 * y * y + 100.0 + b);
        LN_2 + log_normal_tail(y.sqrt() * (1.0 + (y + 3.0 - higher) / b))
    } else if ratio < 0.1 || ratio.is_nan() {
        two_sided_p(statistic, dof).ln()
    } else {
        // The incomplete beta function's series, whose terms shrink at least as fast as x's powers.
        let (x, half) = ((1.0 + ratio).recip(), dof / 2.0);
        let (mut sum, mut term, mut order) = (0.0, 1.0, half);
        while term > 1e-16 * sum {
            sum += term;
            term *= x * (order + 0.5) / (order + 1.0);
            order += 1.0;
        }
        half * x.ln() + 0.5 * (-x).ln_1p() + (sum / half).ln() - ln_beta(half, 0.5)
    };
    log_p.abs() / LN_10
}

/// The median of the F distribution.
pub fn f_median(numerator_dof: f64, denominator_dof: f64) -> f64 {
    FisherSnedecor::new(numerator_dof, denominator_dof).map_or(f64::NAN, |f| f.inverse_cdf(0.5))
}

pub fn chi_square_p(statistic: f64, dof: f64) -> f64 {
    match statistic {
        _ if dof.is_nan() || dof <= 0.0 => f64::NAN,
        ..=0.0 => 1.0,
        f64::INFINITY => 0.0,
        _ => checked_gamma_ur(dof / 2.0, statistic / 2.0).unwrap_or(f64::NAN),
    }
}

/// The value below which Student's t lies with probability `p`. An infinite `dof` gives the normal.
pub fn t_quantile(p: f64, dof: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, dof) {
        Ok(_) if dof.is_infinite() && (0.0..=1.0).contains(&p) => -SQRT_2 * erfc_inv(2.0 * p),
        Ok(t) if (0.0..=1.0).contains(&p) => t.inverse_cdf(p),
        _ => f64::NAN,
    }
}

/// The tail of a sum of chi-squares on one degree of freedom with these weights, by the saddlepoint
/// approximation (Kuonen 1999).
pub fn weighted_chi_square_p(statistic: f64, weights: &[f64]) -> f64 {
    let largest = weights.iter().copied().fold(0.0, f64::max);
    let (x, weights) = (
        statistic / largest,
        weights.iter().map(|w| w.max(0.0) / largest),
    );
    if x.is_nan() || x <= 0.0 {
        return if x.is_nan() { x } else { 1.0 };
    }
    let derivatives = |s: f64| {
        let terms = weights.clone().map(|w| w / (1.0 - 2.0 * s * w));
        terms.fold((0.0, 0.0), |(first, second), t| {
            (first + t, second + 2.0 * t * t)
        })
    };
    // The first derivative is convex and at least x here, so Newton's steps fall to the root.
    let mut s = 0.5 - 0.5 / x;
    for _ in 0..200 {
        let (first, second) = derivatives(s);
        if first - x <= 1e-13 * x {
            break;
        }
        s -= (first - x) / second;
    }
    if s.abs() < 1e-4 {
        // At the mean the formula is 0/0, and Satterthwaite's match of two moments serves.
        let (mean, variance) = derivatives(0.0);
        return chi_square_p(2.0 * x * mean / variance, 2.0 * mean * mean / variance);
    }
    let cumulant = -0.5 * weights.clone().map(|w| (-2.0 * s * w).ln_1p()).sum::<f64>();
    let w = (2.0 * (s * x - cumulant)).sqrt().copysign(s);
    let v = s * derivatives(s).1.sqrt();
    0.5 * libm::erfc((w + (v / w).ln() / w) * FRAC_1_SQRT_2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_weights_give_the_chi_square_tail() {
        for x in [0.5, 4.0, 10.0, 10.001, 25.0, 120.0] {
            let ratio = weighted_chi_square_p(3.0 * x, &[3.0; 10]) / chi_square_p(x, 10.0);
            assert!((ratio - 1.0).abs() < 0.02, "{x}: {ratio}");
        }
    }
}
