//! What a model leaves of a component's products, with its effects integrated out.
//!
//! A term puts a normal prior with covariance s² C on the effects at a few columns. The scales s lie
//! in vector lanes, so a term is scored at all of them for the price of one.

use nalgebra::DMatrix;

use super::region::Component;
use super::{MAX_SIGNALS, SCALES};
use crate::simd::{Lanes, Padded, Simd};

/// C, as its inverse and its determinant.
#[derive(Clone)]
pub struct Shape {
    inverse: DMatrix<f64>,
    /// |s² C| to the power of -½
    root: Lanes,
}

impl Shape {
    pub fn new(covariance: DMatrix<f64>) -> Self {
        let count = covariance.nrows();
        let identity = || DMatrix::identity(count, count);
        let factor = (covariance + identity() * 1e-6).cholesky();
        let (inverse, determinant) =
            factor.map_or_else(|| (identity(), 1.0), |c| (c.inverse(), c.determinant()));
        let root = Lanes::from_fn(|i| SCALES.0[i].powi(-(count as i32)) / determinant.sqrt());
        Shape { inverse, root }
    }
}

/// The columns of a term, each with its sign.
pub type Support = [(usize, f64)];

/// A Bayes factor at each scale: `factor` times the exponential of `exponent`.
#[derive(Clone, Copy, Default)]
pub struct Score {
    pub exponent: Lanes,
    pub factor: Lanes,
}

pub struct Residuals {
    gram: Vec<Padded>,
    z: Padded,
    precisions: Lanes,
    /// Space that the updates reuse.
    rows: Vec<Padded>,
    triangle: Vec<Lanes>,
}

impl Residuals {
    pub fn new(columns: usize, max_support: usize) -> Self {
        Residuals {
            gram: vec![Padded::zeros(columns); columns],
            z: Padded::zeros(columns),
            precisions: Lanes::ONE / (SCALES * SCALES),
            rows: vec![Padded::zeros(columns); max_support],
            triangle: vec![Lanes::ZERO; (max_support + 1) * max_support],
        }
    }

    /// Becomes the empty model, where the noise has the variance `background`.
    pub fn reset(&mut self, component: &Component, background: f64) {
        for (row, values) in self.gram.iter_mut().enumerate() {
            self.z[row] = component.z[row] / background;
            for (column, value) in values.iter_mut().enumerate() {
                *value = component.gram_at(row, column) / background;
            }
        }
    }

    /// Of one effect at one column.
    #[inline(always)]
    pub fn score_column(&self, column: usize) -> Score {
        let inverse =
            Lanes::ONE / (self.precisions + Lanes::splat(self.gram[column][column].max(0.0)));
        Score {
            exponent: inverse * Lanes::splat(0.5 * self.z[column].powi(2)),
            factor: (inverse * self.precisions).sqrt(),
        }
    }

    /// By elimination on the posterior precision, with the z-scores as its last row.
    #[inline(always)]
    pub fn score(&mut self, simd: impl Simd, support: &Support, shape: &Shape) -> Score {
        let count = support.len();
        if let [(column, _)] = support
            && (shape.inverse[0] - 1.0).abs() < 1e-4
        {
            return self.score_column(*column);
        }
        let triangle = &mut self.triangle[..(count + 1) * count];
        for (a, &(row, sign)) in support.iter().enumerate() {
            for (b, &(column, other)) in support[..=a].iter().enumerate() {
                let seen = Lanes::splat(self.gram[row][column] * sign * other);
                let prior = Lanes::splat(shape.inverse[(a, b)]);
                triangle[a * count + b] = self.precisions.mul_add(simd, prior, seen);
            }
            triangle[count * count + a] = Lanes::splat(self.z[row] * sign);
        }
        let (mut explained, mut product) = (Lanes::ZERO, Lanes::ONE);
        for at in 0..count {
            let pivot = triangle[at * count + at];
            // LD that is not positive definite rules the term out.
            let inverse = Lanes::from_fn(|i| match pivot.0[i] > 1e-6 {
                true => pivot.0[i].recip(),
                false => 0.0,
            });
            product *= inverse;
            let z = triangle[count * count + at];
            explained = (z * z).mul_add(simd, inverse, explained);
            for row in at + 1..=count {
                let multiple = -triangle[row * count + at] * inverse;
                for column in at + 1..count.min(row + 1) {
                    let (taken, entry) = (triangle[column * count + at], row * count + column);
                    triangle[entry] = taken.mul_add(simd, multiple, triangle[entry]);
                }
            }
        }
        let half = |i: usize| if product.0[i] > 0.0 { 0.5 } else { 0.0 };
        Score {
            exponent: explained * Lanes::from_fn(half),
            factor: product.sqrt() * shape.root,
        }
    }

    /// Adds a term to the model if `direction` is 1, and takes it out if that is -1.
    #[inline(always)]
    pub fn update(
        &mut self,
        simd: impl Simd,
        support: &Support,
        shape: &Shape,
        scale: usize,
        direction: f64,
    ) {
        let count = support.len();
        let precision = direction * self.precisions.0[scale];
        // The term's own block, bordered by its z-scores.
        let mut block = [[0.0; MAX_SIGNALS + 1]; MAX_SIGNALS];
        for (a, &(row, sign)) in support.iter().enumerate() {
            self.rows[a]
                .lanes_mut()
                .copy_from_slice(self.gram[row].lanes());
            for (b, &(column, other)) in support.iter().enumerate() {
                let prior = precision * shape.inverse[(a, b)] * sign * other;
                block[a][b] = self.gram[row][column] + prior;
            }
            block[a][count] = self.z[row];
        }
        for at in 0..count {
            let (done, later) = self.rows[..count].split_at_mut(at + 1);
            let (own, pivot_row) = (&done[at], block[at]);
            let inverse = -pivot_row[at].recip();
            add_multiple(simd, &mut self.z, inverse * pivot_row[count], own);
            for (row, entry) in self.gram.iter_mut().zip(own.iter()) {
                add_multiple(simd, row, inverse * entry, own);
            }
            for (row, entries) in later.iter_mut().zip(&mut block[at + 1..]) {
                let multiple = inverse * entries[at];
                add_multiple(simd, row, multiple, own);
                (at..=count).for_each(|column| entries[column] += multiple * pivot_row[column]);
            }
        }
    }
}

#[inline(always)]
fn add_multiple(simd: impl Simd, target: &mut Padded, multiple: f64, source: &Padded) {
    for (target, source) in target.lanes_mut().iter_mut().zip(source.lanes()) {
        *target = source.mul_add(simd, Lanes::splat(multiple), *target);
    }
}
