//! The regression's columns: the candidates, then the score, then the errors in the score.

use std::cell::{OnceCell, RefCell};

use nalgebra::{DMatrix, DVector};

use super::candidates::Candidates;
use super::{Instruments, Prior, Region};
use crate::Result;
use crate::subsets::{Gram, Noise, Regression};

/// Rows are forgotten, and formed again when needed, once they hold this many numbers.
const MAX_REMEMBERED: usize = 1 << 24;

pub(super) struct Columns<'a, R> {
    region: &'a R,
    pub candidates: Candidates,
    pub xty: Vec<f64>,
    /// The products of all columns with the score and its errors.
    derived: DMatrix<f64>,
    rows: RefCell<Rows>,
    unit: f64,
}

struct Rows {
    of_candidate: Vec<OnceCell<Vec<f64>>>,
    numbers: usize,
}

impl<'a, R: Region> Columns<'a, R> {
    pub fn new(region: &'a R, instruments: &Instruments, xty: &[f64], prior: &Prior) -> Self {
        let candidates = Candidates::new(region, instruments, xty, prior);
        let Instruments {
            variants,
            products,
            combinations,
            ..
        } = instruments;
        let count = candidates.variants.len();
        let mut derived = (products.select_rows(&candidates.variants) * combinations).insert_rows(
            count,
            combinations.ncols(),
            0.0,
        );
        let among = combinations.tr_mul(&(products.select_rows(variants) * combinations));
        derived.rows_range_mut(count..).copy_from(&among);
        let of_instruments = DVector::from_fn(variants.len(), |i, _| xty[variants[i]]);
        let mut xty: Vec<f64> = candidates
            .variants
            .iter()
            .map(|&variant| xty[variant])
            .collect();
        xty.extend(&combinations.tr_mul(&of_instruments));
        Columns {
            region,
            candidates,
            xty,
            derived,
            rows: RefCell::new(Rows {
                of_candidate: vec![OnceCell::new(); count],
                numbers: 0,
            }),
            unit: instruments.unit,
        }
    }

    /// The score's column, which is also the number of candidates.
    pub fn score(&self) -> usize {
        self.candidates.variants.len()
    }

    /// The greatest sum of squares of an error in the score.
    pub fn largest_error(&self) -> f64 {
        (self.score() + 1..self.xty.len())
            .map(|column| self.diagonal(column))
            .fold(0.0, f64::max)
    }

    /// One regression for each of the prior's scales. The score's errors, which reach the outcome
    /// in proportion to the effect, are in every model if they are given a precision.
    pub fn regressions(
        &self,
        prior: &Prior,
        error_precision: Option<f64>,
    ) -> Result<Vec<Regression<&Self>>> {
        let (score, count) = (self.score(), self.xty.len());
        let fixed: Vec<usize> = (score..if error_precision.is_some() {
            count
        } else {
            score + 1
        })
            .collect();
        let mut log_odds: Vec<f64> = self
            .candidates
            .weights
            .iter()
            .map(|weight| weight.ln())
            .collect();
        log_odds.resize(count, f64::NEG_INFINITY);
        let at_scale = |scale: &f64| {
            let mut precision = vec![self.unit / (scale * scale); score];
            precision.push(0.0);
            precision.resize(count, error_precision.unwrap_or(self.unit));
            Regression::new(
                self,
                &self.xty,
                Noise::Known { variance: 1.0 },
                &precision,
                &log_odds,
                &fixed,
            )
        };
        prior.scales.iter().map(at_scale).collect()
    }

    /// Uses the row of `first`, unless one of the two is not a candidate.
    pub fn product(&self, first: usize, second: usize) -> f64 {
        match first.max(second).checked_sub(self.score()) {
            Some(derived) => self.derived[(first.min(second), derived)],
            None if first == second => self.diagonal(first),
            None => self.with_row(first, |row| row[second]),
        }
    }

    fn with_row<T>(&self, candidate: usize, read: impl FnOnce(&[f64]) -> T) -> T {
        let Rows {
            of_candidate,
            numbers,
        } = &mut *self.rows.borrow_mut();
        if *numbers > MAX_REMEMBERED {
            of_candidate.fill(OnceCell::new());
            *numbers = 0;
        }
        let variants = &self.candidates.variants;
        read(of_candidate[candidate].get_or_init(|| {
            *numbers += variants.len();
            self.region.products(variants[candidate], variants)
        }))
    }
}

impl<R: Region> Gram for Columns<'_, R> {
    fn diagonal(&self, column: usize) -> f64 {
        match self.candidates.variants.get(column) {
            Some(&variant) => self.region.squares()[variant],
            None => self.derived[(column, column - self.score())],
        }
    }

    fn write_row(&self, column: usize, row: &mut [f64]) {
        if let Some(derived) = column.checked_sub(self.score()) {
            return row.copy_from_slice(self.derived.column(derived).as_slice());
        }
        let (with_candidates, with_derived) = row.split_at_mut(self.score());
        self.with_row(column, |known| with_candidates.copy_from_slice(known));
        for (entry, product) in with_derived.iter_mut().zip(&self.derived.row(column)) {
            *entry = *product;
        }
    }
}
