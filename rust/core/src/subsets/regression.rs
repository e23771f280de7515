//! A regression with a normal prior on each coefficient and a prior on which columns are in.

use nalgebra::DMatrix;

use crate::Result;
use crate::error::require;
use crate::simd::Padded;

/// X'X, one row at a time, so that rows which no model needs are never formed.
pub trait Gram {
    fn diagonal(&self, column: usize) -> f64;
    fn write_row(&self, column: usize, row: &mut [f64]);
}

impl Gram for DMatrix<f64> {
    fn diagonal(&self, column: usize) -> f64 {
        self[(column, column)]
    }

    fn write_row(&self, column: usize, row: &mut [f64]) {
        row.copy_from_slice(&self.as_slice()[column * row.len()..][..row.len()]);
    }
}

impl<G: Gram> Gram for &G {
    fn diagonal(&self, column: usize) -> f64 {
        (*self).diagonal(column)
    }

    fn write_row(&self, column: usize, row: &mut [f64]) {
        (*self).write_row(column, row);
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Noise {
    /// The variance is integrated out under Jeffreys' prior.
    Unknown {
        observations: u32,
        yty: f64,
    },
    Known {
        variance: f64,
    },
}

impl Noise {
    /// The part of the log Bayes factor that comes from explaining a sum of squares.
    pub fn log_likelihood(self, explained: f64) -> f64 {
        match self {
            Noise::Unknown { observations, yty } => {
                -0.5 * f64::from(observations) * (-explained / yty).ln_1p()
            }
            Noise::Known { variance } => 0.5 * explained / variance,
        }
    }
}

/// The sizes of the models that a search considers, not counting fixed columns.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub min: usize,
    pub max: usize,
}

impl Sizes {
    pub fn contains(self, size: usize) -> bool {
        (self.min..=self.max).contains(&size)
    }

    /// These sizes, as far as `columns` allow them.
    pub fn within(self, columns: usize) -> Result<Sizes> {
        let max = self.max.min(columns);
        require(self.min <= max, || {
            format!(
                "The smallest model size, {}, is above the largest, {max}.",
                self.min
            )
        })?;
        Ok(Sizes { min: self.min, max })
    }
}

pub struct Regression<G> {
    pub gram: G,
    pub xty: Padded,
    pub noise: Noise,
    /// The prior precision of each coefficient, relative to the noise's. A fixed column may have 0.
    pub precision: Padded,
    /// The log of each column's prior odds. At -∞ it is in no model, unless it is fixed.
    pub log_odds: Padded,
    /// The columns that are in every model. Bayes factors are against these alone.
    pub fixed: Vec<usize>,
    /// The columns before this one count toward a model's size. See [`Self::with_nuisance`].
    pub(crate) counted: usize,
    /// log odds + ½ log precision: what a column adds to a log weight, whatever the data.
    pub(super) log_entry: Padded,
    /// exp(log_entry)
    pub(super) entry: Padded,
}

/// Beyond this ratio of a column's sum of squares to its prior precision, rounding error could
/// outweigh the precision, which alone keeps a model of duplicate columns from being singular.
const MAX_INFORMATION: f64 = 1e12;

impl<G: Gram> Regression<G> {
    pub fn new(
        gram: G,
        xty: &[f64],
        noise: Noise,
        precision: &[f64],
        log_odds: &[f64],
        fixed: &[usize],
    ) -> Result<Self> {
        let columns = xty.len();
        require(
            precision.len() == columns && log_odds.len() == columns,
            || "Each column needs one prior precision and one prior probability.".into(),
        )?;
        let scale = match noise {
            Noise::Unknown { yty, .. } => yty,
            Noise::Known { variance } => variance,
        };
        require(
            scale > 0.0 && scale.is_finite() && xty.iter().all(|value| value.is_finite()),
            || "The outcome's effects must be finite, and not all zero.".into(),
        )?;
        let is_free = |j: &usize| !fixed.contains(j);
        let informative = |j: usize| gram.diagonal(j) / precision[j] < MAX_INFORMATION;
        require((0..columns).filter(is_free).all(informative), || {
            "The effects are over a million times the scale that the prior expects. Check their \
             units and standard errors, or lower the prior variance."
                .into()
        })?;
        let never = f64::NEG_INFINITY;
        let entry = |j| {
            if is_free(&j) {
                log_odds[j] + 0.5 * precision[j].ln()
            } else {
                never
            }
        };
        Ok(Regression {
            gram,
            xty: Padded::from_fn(columns, 0.0, |j| xty[j]),
            noise,
            precision: Padded::from_fn(columns, 1.0, |j| precision[j]),
            log_odds: Padded::from_fn(columns, never, |j| log_odds[j]),
            fixed: fixed.to_vec(),
            counted: columns,
            log_entry: Padded::from_fn(columns, never, entry),
            entry: Padded::from_fn(columns, 0.0, |j| entry(j).exp()),
        })
    }

    /// Makes the last `count` columns nuisances, which only the sampler tells from the others. Any
    /// number of them may be in a model, and the sampler does not wait for them to be precise.
    pub fn with_nuisance(mut self, count: usize) -> Self {
        self.counted = self.columns().saturating_sub(count);
        self
    }

    pub fn columns(&self) -> usize {
        self.xty.len()
    }

    /// The columns that may enter or leave a model, apart from nuisances.
    pub fn candidates(&self) -> Vec<usize> {
        let may_enter = |&column: &usize| self.log_entry[column].is_finite();
        (0..self.counted).filter(may_enter).collect()
    }
}
