//! HEIDI (Zhu et al. 2016): do the variants around an exposure's top variant all give its ratio?

use nalgebra::DMatrix;

use super::tails::weighted_chi_square_p;

/// One exposure at the variants of the test. The top variant is the first.
pub struct Heidi {
    pub beta: Vec<f64>,
    pub z: Vec<f64>,
    pub ld: DMatrix<f64>,
    /// The size of the sample behind the LD, or 0 if it is exact.
    pub people: f64,
}

impl Heidi {
    /// The p-value for an outcome's effects and standard errors at the same variants.
    pub fn p_value(&self, beta: &[f64], se: &[f64]) -> f64 {
        let count = self.beta.len();
        let over_exposure = |values: &[f64]| -> Vec<f64> {
            values.iter().zip(&self.beta).map(|(y, x)| y / x).collect()
        };
        let (ratios, errors) = (over_exposure(beta), over_exposure(se));
        let covariance = DMatrix::from_fn(count, count, |i, j| {
            let strength = self.z[i] * self.z[j];
            let from_exposure = ratios[i] * ratios[j] / strength;
            self.ld[(i, j)] * (errors[i] * errors[j] + from_exposure) - from_exposure / strength
        });
        let of_differences = |i: usize, j: usize| {
            covariance[(i + 1, j + 1)] - covariance[(i + 1, 0)] - covariance[(0, j + 1)]
                + covariance[(0, 0)]
        };
        let sds: Vec<f64> = (0..count - 1)
            .map(|i| of_differences(i, i).sqrt())
            .collect();
        let statistic: f64 = (ratios[1..].iter().zip(&sds))
            .map(|(ratio, sd)| ((ratio - ratios[0]) / sd).powi(2))
            .sum();
        if !statistic.is_finite() {
            return f64::NAN;
        }
        let weights = DMatrix::from_fn(count - 1, count - 1, |i, j| {
            of_differences(i, j) / (sds[i] * sds[j])
        })
        .symmetric_eigenvalues();
        // Variances from a sample are uncertain, which turns the leading chi-square's tail into a t's.
        let scale = self.people * weights.max();
        let allowed = if scale > 0.0 {
            scale * (statistic / scale).ln_1p()
        } else {
            statistic
        };
        weighted_chi_square_p(allowed, weights.as_slice())
    }
}
