//! One model's fit from its members' own cross-products, at no cost for the other columns.

use nalgebra::DMatrix;

use super::Regression;

/// Space that one fit after another reuses. Fixed columns are not allowed for.
#[derive(Default)]
pub struct ModelFit {
    /// The rows of L, with L L' = A, each as long as the model.
    root: Vec<f64>,
    /// L⁻¹ X'y
    response: Vec<f64>,
}

impl ModelFit {
    /// Fits a model, and returns the log of its Bayes factor times its prior odds.
    pub fn solve(&mut self, regression: &Regression<DMatrix<f64>>, members: &[usize]) -> f64 {
        let size = members.len();
        self.root.resize(size * size, 0.0);
        self.response.clear();
        let mut log_weight = 0.0;
        for (i, &column) in members.iter().enumerate() {
            let (earlier, row) = self.root.split_at_mut(i * size);
            for (j, other) in earlier.chunks_exact(size).enumerate() {
                let product = regression.gram[(members[j], column)];
                row[j] = (product - dot(&row[..j], other)) / other[j];
            }
            let left = regression.gram[(column, column)] - dot(&row[..i], row);
            row[i] = (left.max(0.0) + regression.precision[column]).sqrt();
            let response = (regression.xty[column] - dot(&self.response, row)) / row[i];
            self.response.push(response);
            log_weight += regression.log_entry[column] - row[i].ln();
        }
        log_weight + regression.noise.log_likelihood(self.explained())
    }

    /// θ'Aθ
    pub fn explained(&self) -> f64 {
        dot(&self.response, &self.response)
    }

    /// Each member's posterior mean, and its diagonal element of A⁻¹.
    pub fn effects(&self) -> impl Iterator<Item = (f64, f64)> {
        let size = self.response.len();
        let mut inverse = Vec::with_capacity(size);
        (0..size).map(move |first| {
            // A column of L⁻¹, from its diagonal down.
            inverse.clear();
            for i in first..size {
                let row = &self.root[i * size..];
                inverse.push((f64::from(i == first) - dot(&inverse, &row[first..])) / row[i]);
            }
            (
                dot(&inverse, &self.response[first..]),
                dot(&inverse, &inverse),
            )
        })
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subsets::testing::{Design, assert_close, direct_fit};

    #[test]
    fn one_fit_after_another_is_the_direct_one() {
        let (regression, mut fit) = (Design::WEAK.build(), ModelFit::default());
        for members in [&[7, 2, 3, 9][..], &[], &[4], &[0, 10]] {
            let (log_weight, theta) = direct_fit(&regression, members);
            assert_close(&[fit.solve(&regression, members)], &[log_weight], 1e-10);
            let effects: Vec<f64> = fit.effects().map(|pair| pair.0).collect();
            assert_close(&effects, &theta, 1e-10);
        }
    }
}
