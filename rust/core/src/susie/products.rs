//! Products of LD with vectors of effects, from as few of its rows as will do.
//!
//! An effect changes little from one iteration to the next, and diffuse effects resemble each
//! other. So a vector is first projected on those whose products are known, and only the large
//! entries of what remains call for rows.

use std::borrow::Cow;

use crate::ld::Ld;
use crate::simd::{Simd, add_scaled, dot};

/// A smaller entry, in z-scores, is left for a later product to pick up. The second limit is for
/// the LD of a reference, whose own error is far larger.
const NEGLIGIBLE: [f64; 2] = [1e-5, 1e-3];
const MAX_BASIS: usize = 40;
const ROWS_AT_ONCE: usize = 6;

#[derive(Clone)]
pub struct Product {
    pub values: Vec<f64>,
    pub left_out: Vec<f64>,
}

pub struct Products<'a, L> {
    ld: &'a L,
    /// Orthonormal vectors, each with its product.
    basis: Vec<(Vec<f64>, Vec<f64>)>,
}

impl<'a, L: Ld> Products<'a, L> {
    pub fn new(ld: &'a L) -> Self {
        let basis = Vec::new();
        Products { ld, basis }
    }

    /// Writes the product of nearly `vector`, and what that leaves out of it.
    #[inline(always)]
    pub fn multiply(&mut self, simd: impl Simd, vector: &[f64], product: &mut Product) {
        let negligible = NEGLIGIBLE[usize::from(self.ld.people() > 0.0)];
        let large = |values: &[f64]| values.iter().filter(|v| v.abs() > negligible).count();
        let Product { values, left_out } = product;
        left_out.copy_from_slice(vector);
        values.fill(0.0);
        if large(vector) > self.basis.len() {
            self.take_known(simd, left_out, values, 1.0);
            if large(left_out) > large(vector) {
                left_out.copy_from_slice(vector);
                values.fill(0.0);
            }
        }
        let rows = large(left_out);
        let (mut taken, mut added) = (vec![0.0; vector.len()], vec![0.0; vector.len()]);
        for (taken, entry) in taken.iter_mut().zip(left_out) {
            if entry.abs() > negligible {
                *taken = std::mem::take(entry);
            }
        }
        if let Some(product) = self.ld.times(&taken, &[]) {
            added = product;
        } else {
            self.add_rows(simd, &taken, &mut added);
        }
        add_scaled(simd, values, 1.0, &added);
        if rows > 2 * self.basis.len() + 8 && self.basis.len() < MAX_BASIS {
            self.take_known(simd, &mut taken, &mut added, -1.0);
            let length = dot(simd, &taken, &taken).sqrt();
            if length > negligible {
                taken
                    .iter_mut()
                    .chain(&mut added)
                    .for_each(|v| *v /= length);
                self.basis.push((taken, added));
            }
        }
    }

    /// Several rows at a time, so that the sum is read less often and memory serves them side by side.
    #[inline(always)]
    fn add_rows(&self, simd: impl Simd, entries: &[f64], sum: &mut [f64]) {
        let wanted: Vec<usize> = (0..entries.len())
            .filter(|&at| entries[at] != 0.0)
            .collect();
        let row = |variant: usize| match self.ld.stored_row(variant) {
            Some(row) => Cow::Borrowed(row),
            None => Cow::Owned(self.ld.row(variant)),
        };
        let (groups, rest) = wanted.as_chunks::<ROWS_AT_ONCE>();
        for group in groups {
            let (rows, scales) = (group.map(row), group.map(|variant| entries[variant]));
            let rows = rows.each_ref().map(|row| &row[..sum.len()]);
            for (at, total) in sum.iter_mut().enumerate() {
                let add = |total, k: usize| simd.mul_add(scales[k], rows[k][at], total);
                *total = (0..ROWS_AT_ONCE).fold(*total, add);
            }
        }
        for &variant in rest {
            add_scaled(simd, sum, entries[variant], &row(variant));
        }
    }

    /// Takes the known part out of `vector`, and adds `sign` times its product to `product`.
    #[inline(always)]
    fn take_known(&self, simd: impl Simd, vector: &mut [f64], product: &mut [f64], sign: f64) {
        for (direction, known) in &self.basis {
            let part = dot(simd, direction, vector);
            add_scaled(simd, vector, -part, direction);
            add_scaled(simd, product, sign * part, known);
        }
    }
}
