//! Some variants in some people: their moments, and their products with each other and with traits.

use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::floats::{self, TILE, Traits};
use super::haplotypes::{PairSums, haplotype_r2};
use super::popcount::{self, CallProbe};
use super::store::{Block, Row};
use super::summary::{centred, summarise};
use super::{Cohort, Store, Summary};
use crate::error::require;
use crate::simd::{Lanes, Padded, Path};
use crate::{Control, Result, dispatch};

/// Variants that one thread takes at a time.
pub(super) const SHARE: usize = 256;
/// Targets whose dots are taken before any is centred. Those with missing calls are then read again.
const CENTRED_AT_ONCE: usize = 32;

/// A variant prepared for its products with many others.
pub struct Probe {
    variant: usize,
    values: ProbeValues,
}

enum ProbeValues {
    Calls(CallProbe),
    Centred(Padded),
}

/// Rows of a store, which leave the process's memory with their last panel.
struct Rows {
    store: Arc<Store>,
    rows: Vec<usize>,
}

impl Drop for Rows {
    fn drop(&mut self) {
        self.store.release(&self.rows);
    }
}

/// Variants are known by their place among its rows.
#[derive(Clone)]
pub struct Panel {
    source: Arc<Rows>,
    pub(super) cohort: Arc<Cohort>,
    summaries: Arc<[Summary]>,
    path: Path,
}

impl Panel {
    pub fn new(
        store: Arc<Store>,
        rows: Vec<usize>,
        cohort: Arc<Cohort>,
        path: Path,
        control: &Control,
    ) -> Result<Panel> {
        store.check_rows(&rows)?;
        let source = Arc::new(Rows { store, rows });
        Ok(Panel::of_cohorts(&source, &[cohort], path, control)?.remove(0))
    }

    /// The same variants in each of these cohorts, from one pass over the genotypes.
    pub fn among(&self, cohorts: &[Arc<Cohort>], control: &Control) -> Result<Vec<Panel>> {
        match cohorts {
            [cohort] if cohort.is_same(&self.cohort) => Ok(vec![self.clone()]),
            _ => Panel::of_cohorts(&self.source, cohorts, self.path, control),
        }
    }

    fn of_cohorts(
        source: &Arc<Rows>,
        cohorts: &[Arc<Cohort>],
        path: Path,
        control: &Control,
    ) -> Result<Vec<Panel>> {
        let Rows { store, rows } = &**source;
        let fits = cohorts.iter().all(|cohort| cohort.people == store.people());
        require(fits && !cohorts.is_empty(), || {
            "The cohort does not match the genotypes.".into()
        })?;
        let mut summaries = vec![Summary::default(); rows.len() * cohorts.len()];
        summaries
            .par_chunks_mut(SHARE * cohorts.len())
            .zip(rows.par_chunks(SHARE))
            .try_for_each(|(summaries, rows)| {
                dispatch!(path, |simd| {
                    for (summaries, &row) in summaries.chunks_mut(cohorts.len()).zip(rows) {
                        let row = store.row(row);
                        for (summary, cohort) in summaries.iter_mut().zip(cohorts) {
                            *summary = summarise(simd, &row, cohort);
                        }
                    }
                });
                control.check()
            })?;
        let panel = |(at, cohort): (usize, &Arc<Cohort>)| Panel {
            source: source.clone(),
            cohort: cohort.clone(),
            summaries: summaries
                .iter()
                .skip(at)
                .step_by(cohorts.len())
                .copied()
                .collect(),
            path,
        };
        Ok(cohorts.iter().enumerate().map(panel).collect())
    }

    pub(super) fn bytes_per_variant(&self) -> usize {
        self.source.store.bytes_per_variant()
    }

    pub fn summaries(&self) -> &[Summary] {
        &self.summaries
    }

    /// How many people count.
    pub fn people(&self) -> usize {
        self.cohort.size()
    }

    pub fn path(&self) -> Path {
        self.path
    }

    pub fn check_variants(&self, variants: &[usize]) -> Result<()> {
        require(
            variants
                .iter()
                .all(|&variant| variant < self.summaries.len()),
            || {
                format!(
                    "A variant's index is past the {} variants of the panel.",
                    self.summaries.len()
                )
            },
        )
    }

    pub fn check_traits(&self, traits: &Traits) -> Result<()> {
        require(
            traits
                .0
                .iter()
                .all(|column| column.len() == self.cohort.weights.len()),
            || "The traits do not have a value for each genotyped person.".into(),
        )
    }

    pub fn probe(&self, variant: usize) -> Probe {
        let values = dispatch!(self.path, |_simd| match self.row(variant) {
            Row::Calls(blocks) => ProbeValues::Calls(CallProbe::new(blocks, &self.cohort.mask)),
            row => ProbeValues::Centred(centred(&row, self.summaries[variant].mean, &self.cohort)),
        });
        Probe { variant, values }
    }

    pub fn probes(&self, variants: &[usize]) -> Vec<Probe> {
        variants
            .iter()
            .map(|&variant| self.probe(variant))
            .collect()
    }

    /// X'X with a row for each target and a column for each probe, on this thread.
    pub fn products(&self, probes: &[Probe], targets: &[usize]) -> DMatrix<f64> {
        let mut products = DMatrix::zeros(targets.len(), probes.len());
        let (mut calls, mut centred) = (Vec::new(), Vec::new());
        for probe in probes {
            match &probe.values {
                ProbeValues::Calls(values) => calls.push((probe.variant, values)),
                ProbeValues::Centred(values) => centred.push(values),
            }
        }
        if calls.is_empty() {
            self.float_products(&centred, targets, &mut products);
            return products;
        }
        for (share, targets) in targets.chunks(CENTRED_AT_ONCE).enumerate() {
            let first_row = share * CENTRED_AT_ONCE;
            dispatch!(self.path, |_simd| {
                let (tiles, rest) = targets.as_chunks::<4>();
                for (at, tile) in tiles.iter().enumerate() {
                    self.call_dots(&calls, tile, first_row + 4 * at, &mut products);
                }
                for (at, target) in rest.iter().enumerate() {
                    let row = first_row + 4 * tiles.len() + at;
                    self.call_dots(&calls, &[*target], row, &mut products);
                }
                for (mut column, &probe) in products.column_iter_mut().zip(&calls) {
                    let dots = &mut column.as_mut_slice()[first_row..];
                    for (dot, &target) in dots.iter_mut().zip(targets) {
                        *dot = self.centre(
                            probe.0,
                            target,
                            self.pair_sums(probe, target, *dot as i64),
                        );
                    }
                }
            });
        }
        products
    }

    /// As `products`, for correlations. A variant that does not vary correlates with nothing.
    pub fn correlations(&self, probes: &[Probe], targets: &[usize]) -> DMatrix<f64> {
        let mut products = self.products(probes, targets);
        for (mut column, probe) in products.column_iter_mut().zip(probes) {
            for (product, &target) in column.iter_mut().zip(targets) {
                *product = self.correlation(probe.variant, target, *product);
            }
        }
        products
    }

    #[inline]
    pub fn correlation(&self, first: usize, second: usize, product: f64) -> f64 {
        let squares = self.summaries[first].squares * self.summaries[second].squares;
        if squares > 0.0 {
            product / squares.sqrt()
        } else {
            0.0
        }
    }

    #[inline]
    pub fn r_squared(&self, first: usize, second: usize, product: f64) -> f64 {
        let squares = self.summaries[first].squares * self.summaries[second].squares;
        if squares > 0.0 {
            product * product / squares
        } else {
            0.0
        }
    }

    /// PLINK's r² for hard calls, and the squared correlation for dosages.
    pub fn haplotype_r2(&self, probe: &Probe, target: usize) -> f64 {
        let (ProbeValues::Calls(calls), Row::Calls(row)) = (&probe.values, self.row(target)) else {
            return self.correlations(std::slice::from_ref(probe), &[target])[0].powi(2);
        };
        dispatch!(self.path, |_simd| {
            let [[product]] = popcount::dots([calls], [row]);
            let sums = self.pair_sums((probe.variant, calls), target, product);
            haplotype_r2(sums, calls.double_heterozygotes(row))
        })
    }

    #[inline(always)]
    pub(super) fn row(&self, variant: usize) -> Row<'_> {
        self.source.store.row(self.source.rows[variant])
    }

    pub(super) fn float_products(
        &self,
        columns: &[&Padded],
        targets: &[usize],
        products: &mut DMatrix<f64>,
    ) {
        let mut sums = vec![[Lanes::ZERO; TILE]; columns.len()];
        for (at, tile) in targets.chunks(TILE).enumerate() {
            let variants = std::array::from_fn(|i| {
                let variant = tile[i.min(tile.len() - 1)];
                (self.row(variant), self.summaries[variant].mean)
            });
            dispatch!(self.path, |simd| floats::tile_products(
                simd, &variants, columns, &mut sums
            ));
            for (column, sums) in sums.iter().enumerate() {
                for (i, sum) in sums[..tile.len()].iter().enumerate() {
                    products[(at * TILE + i, column)] = sum.sum();
                }
            }
        }
    }

    /// Fills the rows of `products` from `first_row` on with Σ(x - 1)(y - 1), one for each target.
    #[inline(always)]
    fn call_dots<const T: usize>(
        &self,
        probes: &[(usize, &CallProbe)],
        targets: &[usize; T],
        first_row: usize,
        products: &mut DMatrix<f64>,
    ) {
        // Loops, since `map` on an array is not inlined into a vectorised kernel.
        let mut rows: [&[Block]; T] = [&[]; T];
        for (row, &target) in rows.iter_mut().zip(targets) {
            *row = self.calls(target);
        }
        for (pair, probes) in probes.chunks(2).enumerate() {
            let dots = match probes {
                [(_, first), (_, second)] => popcount::dots([first, second], rows),
                _ => [popcount::dots([probes[0].1], rows)[0]; 2],
            };
            for (p, dots) in dots[..probes.len()].iter().enumerate() {
                let first = (2 * pair + p) * products.nrows() + first_row;
                for (product, &dot) in products.as_mut_slice()[first..][..T].iter_mut().zip(dots) {
                    *product = dot as f64;
                }
            }
        }
    }

    #[inline(always)]
    fn calls(&self, variant: usize) -> &[Block] {
        let Row::Calls(blocks) = self.row(variant) else {
            unreachable!("a probe and its targets come from one store")
        };
        blocks
    }

    #[inline(always)]
    fn pair_sums(&self, probe: (usize, &CallProbe), target: usize, product: i64) -> PairSums {
        let (first, second) = (&self.summaries[probe.0], &self.summaries[target]);
        let (first_missing, second_missing) = (i64::from(first.missing), i64::from(second.missing));
        let complete = first_missing + second_missing == 0;
        let [own, other, both] = if complete {
            [0; 3]
        } else {
            probe.1.overlap_with_missing(self.calls(target))
        };
        PairSums {
            people: self.cohort.size() as i64 - first_missing - second_missing + both,
            first: i64::from(first.sum) - (second_missing - own),
            second: i64::from(second.sum) - (first_missing - other),
            product,
        }
    }

    /// Symmetric to the last bit in the two variants, and odd in each one's choice of allele.
    #[inline(always)]
    fn centre(&self, first: usize, second: usize, sums: PairSums) -> f64 {
        let (a, b) = (self.summaries[first].offset, self.summaries[second].offset);
        sums.product as f64 - (a * sums.second as f64 + b * sums.first as f64)
            + a * b * sums.people as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genotypes::testing::{centred_counts, linked_counts, panel_of};

    #[test]
    fn every_path_matches_plain_products_with_missing_calls_subsets_and_dosages() {
        for (people, missing, dosages) in [
            (1, 0.0, false),
            (89, 0.1, false),
            (777, 0.0, false),
            (515, 0.02, true),
        ] {
            let mut counts = linked_counts(people, 23, missing);
            if dosages {
                counts.iter_mut().step_by(3).for_each(|count| *count *= 0.9);
            }
            let members: Vec<bool> = (0..people).map(|person| person % 7 != 3).collect();
            let x = centred_counts(&counts, &members);
            let y = DMatrix::from_fn(people, 5, |i, j| {
                f64::from(members[i]) * ((i * (j + 2)) as f64).sin()
            });
            let all: Vec<usize> = (0..23).collect();
            for path in Path::available() {
                let (panel, control) = (panel_of(&counts, &members, path), Control::default());
                let gram = panel.gram(&all, &control).unwrap();
                assert!((&gram - x.tr_mul(&x)).amax() < 1e-9);
                assert!(
                    all.iter()
                        .all(|&j| (panel.summaries()[j].squares - gram[(j, j)]).abs() < 1e-9)
                );
                let traits = Traits::new(y.as_slice().chunks(people));
                assert!(
                    (panel.project(&all, &traits, &control).unwrap() - x.tr_mul(&y)).amax() < 1e-9
                );
            }
        }
    }

    #[test]
    fn counts_come_back_as_they_went_in() {
        for people in [4, 89, 300] {
            let counts = linked_counts(people, 5, 0.1);
            let read = Store::from_counts(&counts, people)
                .unwrap()
                .read(&[0, 1, 2, 3, 4])
                .unwrap();
            assert!(
                read.iter()
                    .zip(&counts)
                    .all(|(a, b)| a == b || (a.is_nan() && b.is_nan()))
            );
        }
        assert!(Store::from_counts(&[0.0, -9.0], 2).is_err());
    }

    #[test]
    fn a_variant_is_in_full_haplotype_ld_with_itself() {
        let counts = linked_counts(300, 3, 0.05);
        for path in Path::available() {
            let panel = panel_of(&counts, &[true; 300], path);
            assert!((panel.haplotype_r2(&panel.probe(1), 1) - 1.0).abs() < 1e-9);
        }
    }
}
