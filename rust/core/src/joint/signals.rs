//! A trait's signals, by stepwise moves of the shared subset search.

use crate::Result;
use crate::ld::Ld;
use crate::simd::{Padded, Path};
use crate::subsets::{Factor, Gram, Noise, Regression};

/// A variant of which the leads leave less than this is judged as if they left this much.
const MIN_VARIANCE: f64 = 0.05;
/// Keeps the regression on perfect copies from being singular, and shrinks nothing.
const PRECISION: f64 = 1e-6;
const MAX_SWAPS: usize = 4;

struct Rows<'a, L>(&'a L);

impl<L: Ld> Gram for Rows<'_, L> {
    fn diagonal(&self, _: usize) -> f64 {
        1.0
    }

    fn write_row(&self, column: usize, row: &mut [f64]) {
        row.copy_from_slice(&self.0.row(column));
    }
}

/// One signal given all the others.
pub struct Signal {
    pub lead: usize,
    /// Each variant's z-score in the lead's place, and 0 where the trait has none.
    pub scores: Vec<f64>,
    /// Each variant's coefficient on the lead, in its regression on all the leads.
    pub loadings: Padded,
    /// The lead's joint effect, and the χ² that it adds.
    pub effect: f64,
    pub explained: f64,
}

pub struct Signals {
    pub signals: Vec<Signal>,
    /// Each variant's z-score given all the leads, and 0 where the trait has none.
    pub scores: Vec<f64>,
    /// The variance of those scores, which the error of the LD raises.
    pub noise: f64,
}

#[derive(Clone, Copy)]
pub struct Search {
    pub min_z: f64,
    pub max_signals: usize,
    /// Whether the error of the LD is ignored.
    pub trusts_ld: bool,
}

impl Search {
    pub fn noise(&self, ld: &impl Ld, explained: f64) -> f64 {
        match self.trusts_ld {
            true => 1.0,
            false => ld.noise_variance(explained.max(0.0)),
        }
    }
}

/// Adds the strongest variant while one reaches `min_z`, and lets each lead give way to a better.
pub fn find_signals(ld: &impl Ld, z: &[f64], search: Search, path: Path) -> Result<Signals> {
    let Search {
        min_z, max_signals, ..
    } = search;
    let filled: Vec<f64> = z
        .iter()
        .map(|&z| if z.is_nan() { 0.0 } else { z })
        .collect();
    if strongest(&filled).1 < min_z {
        return Ok(Signals {
            signals: Vec::new(),
            scores: filled,
            noise: 1.0,
        });
    }
    let (precision, log_odds) = (vec![PRECISION; z.len()], vec![0.0; z.len()]);
    let known = Noise::Known { variance: 1.0 };
    let regression = Regression::new(Rows(ld), &filled, known, &precision, &log_odds, &[])?;
    let mut factor = Factor::new(&regression, path);
    let mut signals = Vec::new();
    let mut rounds = 0;
    loop {
        let noise = search.noise(ld, factor.explained());
        let given = factor.residual().iter().zip(factor.variance().iter());
        let scores = standardised(z, given.map(|(&left, &variance)| (left, variance)));
        let (next, strength) = strongest(&scores);
        rounds += 1;
        let is_full = factor.chosen().len() >= max_signals || rounds > 2 * max_signals;
        if strength < min_z * noise.sqrt() || is_full || factor.chosen().contains(&next) {
            return Ok(Signals {
                signals,
                scores,
                noise,
            });
        }
        factor.add(next);
        signals = settle(&mut factor, ld, z, search);
    }
}

/// Swaps and drops leads until each is the best in its place and is needed.
fn settle<G: Gram>(factor: &mut Factor<G>, ld: &impl Ld, z: &[f64], search: Search) -> Vec<Signal> {
    let mut moves = MAX_SWAPS * factor.chosen().len();
    'settling: loop {
        let mut signals = Vec::new();
        for (lead, effect) in factor
            .chosen()
            .to_vec()
            .into_iter()
            .zip(factor.coefficients())
        {
            let signal = given_others(factor, z, lead, effect);
            let (best, strength) = strongest(&signal.scores);
            let noise = search.noise(ld, factor.explained() - signal.explained);
            let is_weak = strength < search.min_z * noise.sqrt();
            let is_beaten = strength > signal.scores[lead].abs() + 1e-4;
            if moves > 0 && (is_weak || is_beaten && !factor.chosen().contains(&best)) {
                moves -= 1;
                factor.remove(lead);
                if !is_weak {
                    factor.add(best);
                }
                continue 'settling;
            }
            signals.push(signal);
        }
        return signals;
    }
}

fn given_others<G: Gram>(factor: &Factor<G>, z: &[f64], lead: usize, effect: f64) -> Signal {
    let mut loadings = Padded::zeros(z.len());
    let information = factor.loadings(lead, &mut loadings).recip();
    let given = factor.residual().iter().zip(factor.variance().iter());
    let restored = given
        .zip(loadings.iter())
        .map(|((left, variance), loading)| {
            let share = loading * information;
            (left + share * effect, variance + share * loading)
        });
    Signal {
        lead,
        scores: standardised(z, restored),
        loadings,
        effect,
        explained: effect * effect * information,
    }
}

fn standardised(z: &[f64], given: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    let score = |(z, (left, variance)): (&f64, (f64, f64))| {
        let score = left / variance.max(MIN_VARIANCE).sqrt();
        if z.is_nan() { 0.0 } else { score }
    };
    z.iter().zip(given).map(score).collect()
}

/// The first variant with the largest absolute score, and that score.
fn strongest(scores: &[f64]) -> (usize, f64) {
    let mut best = (0, 0.0);
    for (variant, score) in scores.iter().enumerate() {
        if score.abs() > best.1 {
            best = (variant, score.abs());
        }
    }
    best
}
