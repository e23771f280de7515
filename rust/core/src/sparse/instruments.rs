//! The predicted exposure, the directions in which it may be wrong, and each variant's LD to it.

use nalgebra::{DMatrix, DVector};

use super::Region;
use crate::instruments::Joint;

/// What a gene's outcomes share.
pub struct Instruments {
    pub(super) variants: Vec<usize>,
    /// Their products with all the variants, a column each.
    pub(super) products: DMatrix<f64>,
    /// Combinations of them, a column each. The first is the score: the predicted exposure, scaled
    /// to the sum of squares `unit`. The others are independent errors in it, of one SD each, and
    /// orthogonal to it.
    pub(super) combinations: DMatrix<f64>,
    /// The sum of squares of a variant with a frequency of one half.
    pub(super) unit: f64,
    /// The score is this multiple of the predicted exposure.
    pub(super) score_scale: f64,
    /// The variance of the error along the score, which multiplies the effect.
    pub(super) relative_variance: f64,
    pub(super) prob_not_causal: f64,
    /// Each variant's greatest r² to an instrument, and its |r| to the score.
    pub(super) nearness: Vec<f64>,
    pub(super) score_correlation: Vec<f64>,
}

impl Instruments {
    /// `None` if the predicted exposure does not vary.
    pub fn new(region: &impl Region, joint: &Joint) -> Option<Self> {
        let (variants, effects, covariance) = (&joint.selected, &joint.beta, &joint.covariance);
        let squares = region.squares();
        let all: Vec<usize> = (0..squares.len()).collect();
        let rows = variants
            .iter()
            .flat_map(|&variant| region.products(variant, &all));
        let products = DMatrix::from_iterator(all.len(), variants.len(), rows);
        let (effects, unit) = (DVector::from_column_slice(effects), 0.5 * region.people());
        let with_exposure = &products * &effects;
        let along = with_exposure.select_rows(variants);
        let exposure_squares = along.dot(&effects);
        if exposure_squares <= 1e-10 * unit * effects.norm_squared() {
            return None;
        }
        let along = along / exposure_squares;
        let across =
            DMatrix::identity(variants.len(), variants.len()) - &effects * along.transpose();
        let errors = (&across * covariance * across.transpose()).symmetric_eigen();
        let mut combinations = vec![effects];
        for (direction, &variance) in errors.eigenvectors.column_iter().zip(&errors.eigenvalues) {
            if variance > 1e-10 * covariance.trace() {
                combinations.push(direction * variance.sqrt());
            }
        }
        let score_scale = (unit / exposure_squares).sqrt();
        let inverse = |variant: usize| {
            if varies(squares[variant], unit) {
                squares[variant].recip()
            } else {
                0.0
            }
        };
        let inverses: Vec<f64> = (0..all.len()).map(inverse).collect();
        let mut nearness = vec![0.0f64; all.len()];
        for (column, &variant) in products.as_slice().chunks(all.len()).zip(variants) {
            for ((most, product), inverse) in nearness.iter_mut().zip(column).zip(&inverses) {
                *most = most.max(product * product * inverse * inverses[variant]);
            }
        }
        let correlation =
            |(product, inverse): (&f64, &f64)| product.abs() * (inverse / exposure_squares).sqrt();
        Some(Instruments {
            variants: variants.to_vec(),
            combinations: DMatrix::from_columns(&combinations) * score_scale,
            unit,
            score_scale,
            prob_not_causal: joint.prob_not_causal,
            relative_variance: along.dot(&(covariance * &along)).max(0.0),
            nearness,
            score_correlation: with_exposure
                .iter()
                .zip(&inverses)
                .map(correlation)
                .collect(),
            products,
        })
    }
}

/// False for a variant of which covariates leave only rounding error.
pub(super) fn varies(squares: f64, unit: f64) -> bool {
    squares > 1e-8 * unit
}
