//! A quick forward selection of a region's signals, which is safe with singular or sampled LD.

use rayon::prelude::*;

use super::Ld;
use crate::{Control, Result};

const MAX_SIGNALS: usize = 20;
/// What the first signal must reach, and what a further one must.
pub(super) const MIN_Z: f64 = 3.0;
const SIGNAL_Z: f64 = 5.0;
pub(super) const RIDGE: f64 = 0.02;

#[derive(Clone, Debug, Default)]
pub struct Signals {
    /// In the order of their selection.
    pub variants: Vec<usize>,
    /// The χ² that they explain together.
    pub explained: f64,
}

/// Selects until no variant is left unexplained. A variant whose z is NaN is passed over.
pub fn select_signals(ld: &impl Ld, z: &[f64]) -> Signals {
    let mut selection = Selection::new(ld, z);
    while let Some(variant) = selection.next() {
        selection.enter(variant, ld.row(variant));
    }
    selection.signals
}

/// `select_signals` for several traits in step, so that one pass over the genotypes serves them all.
pub(super) fn select_together<L: Ld>(
    traits: &[(&L, &[f64])],
    control: &Control,
) -> Result<Vec<Signals>> {
    let start = |&(ld, z)| Selection::new(ld, z);
    let mut selections: Vec<Selection<L>> = traits.iter().map(start).collect();
    let mut going: Vec<&mut Selection<L>> = selections.iter_mut().collect();
    while !going.is_empty() {
        let steps: Vec<_> = going
            .into_par_iter()
            .filter_map(|one| one.next().map(|variant| (one, variant)))
            .collect();
        let wanted: Vec<_> = steps
            .iter()
            .map(|(one, variant)| (one.ld, *variant, 0..one.left.len()))
            .collect();
        let rows = L::gather(&wanted, control)?;
        going = steps
            .into_par_iter()
            .zip(rows)
            .map(|((one, variant), row)| {
                one.enter(variant, row);
                one
            })
            .collect();
    }
    Ok(selections.into_iter().map(|one| one.signals).collect())
}

struct Selection<'a, L> {
    ld: &'a L,
    signals: Signals,
    factor: Vec<Vec<f64>>,
    left: Vec<f64>,
    unexplained: Vec<f64>,
}

impl<'a, L: Ld> Selection<'a, L> {
    fn new(ld: &'a L, z: &[f64]) -> Self {
        Selection {
            ld,
            signals: Signals::default(),
            factor: Vec::new(),
            left: z.to_vec(),
            unexplained: vec![1.0; z.len()],
        }
    }

    fn next(&self) -> Option<usize> {
        let least = match self.factor.len() {
            0 => MIN_Z,
            MAX_SIGNALS => return None,
            _ => SIGNAL_Z,
        };
        let mut highest = least * least * self.ld.noise_variance(self.signals.explained);
        let mut next = None;
        for (variant, (left, unexplained)) in self.left.iter().zip(&self.unexplained).enumerate() {
            let variance = unexplained.max(0.0) + RIDGE;
            if left * left > highest * variance {
                (highest, next) = (left * left / variance, Some(variant));
            }
        }
        next
    }

    fn enter(&mut self, variant: usize, mut column: Vec<f64>) {
        let pivot = (self.unexplained[variant].max(0.0) + RIDGE).sqrt();
        for earlier in &self.factor {
            let loading = earlier[variant];
            std::iter::zip(&mut column, earlier).for_each(|(r, part)| *r -= loading * part);
        }
        let (step, scale) = (self.left[variant] / pivot, pivot.recip());
        let entries = std::iter::zip(&mut self.left, &mut self.unexplained);
        for (r, (left, unexplained)) in column.iter_mut().zip(entries) {
            *r *= scale;
            *left -= step * *r;
            *unexplained -= *r * *r;
        }
        self.left[variant] = f64::NAN;
        self.factor.push(column);
        self.signals.variants.push(variant);
        self.signals.explained += step * step;
    }
}
