//! A panel's products in bulk, shared out among the threads.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::panel::SHARE;
use super::{Panel, Probe, Traits};
use crate::error::{require, try_filled};
use crate::simd::Padded;
use crate::{Control, Result};

/// What stays in the second-level cache of any recent processor, beside the probes.
const CACHED_BYTES: usize = 192 << 10;

/// The products wanted of some probes with some variants, which are in the panel's order.
pub struct Request<'a> {
    pub probes: &'a [Probe],
    pub targets: &'a [usize],
}

impl Panel {
    /// X'X of `variants`, on all threads.
    pub fn gram(&self, variants: &[usize], control: &Control) -> Result<DMatrix<f64>> {
        const BAND: usize = 16;
        let count = variants.len();
        let mut gram = try_zeros(count, count)?;
        let bands = gram
            .as_mut_slice()
            .par_chunks_mut((BAND * count).max(1))
            .enumerate();
        bands.try_for_each(|(band, columns)| {
            let onward = &variants[band * BAND..];
            let products = self.products(&self.probes(&onward[..onward.len().min(BAND)]), onward);
            for (column, products) in columns.chunks_mut(count).zip(products.column_iter()) {
                column[band * BAND..].copy_from_slice(products.as_slice());
            }
            control.check()
        })?;
        mirror_lower_triangle(&mut gram);
        Ok(gram)
    }

    /// The correlations of `variants`, on all threads.
    pub fn ld(&self, variants: &[usize], control: &Control) -> Result<DMatrix<f64>> {
        let mut ld = self.gram(variants, control)?;
        let inverse_root = |&variant: &usize| self.summaries()[variant].scale();
        let scales: Vec<f64> = variants.iter().map(inverse_root).collect();
        ld.as_mut_slice()
            .par_chunks_mut(variants.len().max(1))
            .enumerate()
            .for_each(|(j, column)| {
                for (entry, scale) in column.iter_mut().zip(&scales) {
                    *entry = (*entry * (scale * scales[j])).clamp(-1.0, 1.0);
                }
                column[j] = 1.0;
            });
        Ok(ld)
    }

    /// X'Y with a row for each variant and a column for each trait, on all threads.
    pub fn project(
        &self,
        variants: &[usize],
        traits: &Traits,
        control: &Control,
    ) -> Result<DMatrix<f64>> {
        let columns: Vec<&Padded> = traits.0.iter().collect();
        in_shares(variants, columns.len(), control, |share| {
            let mut products = DMatrix::zeros(share.len(), columns.len());
            self.float_products(&columns, share, &mut products);
            products
        })
    }

    /// `correlations`, on all threads.
    pub fn correlations_in_shares(
        &self,
        probes: &[Probe],
        targets: &[usize],
        control: &Control,
    ) -> Result<DMatrix<f64>> {
        in_shares(targets, probes.len(), control, |share| {
            self.correlations(probes, share)
        })
    }

    /// `products` for each request, on all threads. Each variant is fetched from memory once for
    /// all of them, which is several times the cost of a product.
    pub fn sweep(&self, requests: &[Request], control: &Control) -> Result<Vec<DMatrix<f64>>> {
        let ascending = requests.iter().all(|request| request.targets.is_sorted());
        require(ascending, || {
            "Variants must be in the panel's order.".into()
        })?;
        let stripe = (CACHED_BYTES / self.bytes_per_variant()).clamp(16, SHARE);
        let stripes = (0..self.summaries().len().div_ceil(stripe)).into_par_iter();
        let pieces = stripes.map(|number| {
            control.check()?;
            let piece = |Request { probes, targets }: &Request| {
                let before = |bound| targets.partition_point(|&target| target < bound * stripe);
                self.products(probes, &targets[before(number)..before(number + 1)])
            };
            Ok(requests.iter().map(piece).collect::<Vec<_>>())
        });
        let pieces = pieces.collect::<Result<Vec<_>>>()?;
        let whole = |(at, request): (usize, &Request)| {
            let own = pieces.iter().map(|pieces| &pieces[at]);
            let mut whole = try_zeros(request.targets.len(), request.probes.len())?;
            stack(own, &mut whole, 0);
            Ok(whole)
        };
        requests.iter().enumerate().map(whole).collect()
    }
}

/// Stacks the rows that `fill` gives for each share of `variants`.
fn in_shares(
    variants: &[usize],
    columns: usize,
    control: &Control,
    fill: impl Fn(&[usize]) -> DMatrix<f64> + Sync,
) -> Result<DMatrix<f64>> {
    const BATCH: usize = 64;
    let mut whole = try_zeros(variants.len(), columns)?;
    // In batches, so that the pieces never take as much memory as the whole.
    for (number, batch) in variants.chunks(BATCH * SHARE).enumerate() {
        let shares = batch.par_chunks(SHARE);
        let shares = shares.map(|share| control.check().map(|()| fill(share)));
        let pieces = shares.collect::<Result<Vec<_>>>()?;
        stack(pieces.iter(), &mut whole, number * BATCH * SHARE);
    }
    Ok(whole)
}

fn try_zeros(rows: usize, columns: usize) -> Result<DMatrix<f64>> {
    let values = try_filled(0.0, rows.saturating_mul(columns))?;
    Ok(DMatrix::from_vec(rows, columns, values))
}

fn stack<'a>(
    pieces: impl Iterator<Item = &'a DMatrix<f64>>,
    whole: &mut DMatrix<f64>,
    mut start: usize,
) {
    for piece in pieces {
        whole.rows_mut(start, piece.nrows()).copy_from(piece);
        start += piece.nrows();
    }
}

fn mirror_lower_triangle(matrix: &mut DMatrix<f64>) {
    // In squares, so that both the rows and the columns stay in cache.
    const SIDE: usize = 32;
    let (count, values) = (matrix.nrows(), matrix.as_mut_slice());
    for columns in (0..count).step_by(SIDE) {
        for rows in (columns..count).step_by(SIDE) {
            for row in rows..count.min(rows + SIDE) {
                for column in columns..row.min(columns + SIDE) {
                    values[row * count + column] = values[column * count + row];
                }
            }
        }
    }
}
