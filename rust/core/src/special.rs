//! Tail probabilities, sums in log space, and the median.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

/// log P(Z > z) for a standard normal Z, finite for every finite z.
pub fn log_normal_tail(z: f64) -> f64 {
    if z < 30.0 {
        return (0.5 * libm::erfc(z * FRAC_1_SQRT_2)).ln();
    }
    // The asymptotic series of Mills' ratio takes over before erfc underflows.
    let u = 1.0 / (z * z);
    let series = 1.0 - u * (1.0 - 3.0 * u * (1.0 - 5.0 * u * (1.0 - 7.0 * u)));
    -0.5 * (z * z + TAU.ln()) + (series / z).ln()
}

pub fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    if largest.is_infinite() {
        return largest;
    }
    largest + logs.map(|value| (value - largest).exp()).sum::<f64>().ln()
}

/// NaN if there are no values. It reorders them.
pub fn median(values: &mut [f64]) -> f64 {
    if values.is_empty() {
        return f64::NAN;
    }
    let count = values.len();
    let (lower, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    match count % 2 {
        1 => upper,
        _ => (lower.iter().copied().fold(f64::NEG_INFINITY, f64::max) + upper) / 2.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_normal_tail_is_continuous_where_the_series_takes_over() {
        assert!((log_normal_tail(1.959963984540054).exp() - 0.025).abs() < 1e-15);
        assert!((log_normal_tail(30.0 - 1e-12) - log_normal_tail(30.0)).abs() < 1e-9);
    }

    #[test]
    fn log_sums_survive_large_and_empty_input() {
        assert!((log_sum_exp([1000.0, 1000.0].into_iter()) - 1000.0 - 2f64.ln()).abs() < 1e-12);
        assert_eq!(log_sum_exp([].into_iter()), f64::NEG_INFINITY);
    }
}
