//! Which variants of a region are causal: the subset search on z-scores and LD.

mod additions;
mod sampled_ld;
mod shortlist;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::error::require;
use crate::ld::{Conditioner, Ld, Scores};
use crate::simd::{Padded, Path};
use crate::subsets::{
    Factor, Gram, Noise, Posterior, Regression, Sizes, Stopping, Tally, model_count, sample,
};
use crate::{Control, Result};
use additions::{Additions, add_likely_signals, signals};
use shortlist::{Part, Shortlist};

/// Up to here, scoring every configuration is no slower than sampling.
const MAX_ENUMERATED: f64 = 3e6;
/// The configurations that stand for an enumerated posterior.
const ENUMERATED_DRAWS: usize = 1000;
/// A shortlist is extended at most this often.
const MAX_EXTENSIONS: usize = 3;
/// Rows past this many numbers are formed anew each time.
const MAX_REMEMBERED: usize = 1 << 25;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub max_causal: usize,
    /// The log odds that one variant is causal.
    pub log_odds: f64,
    /// Of a causal variant's expected z-score.
    pub prior_variance: f64,
    /// Of more variants than this, only a shortlist is sampled.
    pub max_unscreened: usize,
    pub stopping: Stopping,
    /// How many configurations to list.
    pub keep: usize,
}

#[derive(Clone, Debug)]
pub struct FineMap {
    pub posterior: Posterior,
    /// `None` if every configuration was scored.
    pub inclusion_se: Option<Vec<f64>>,
    /// Configurations that stand for the posterior, with their probabilities.
    pub draws: Vec<(Vec<usize>, f64)>,
}

/// Also gives, for each variant, the signal that it would carry, if any.
pub fn fine_map(
    scores: Scores,
    ld: &impl Ld,
    mut settings: Settings,
    seed: u64,
    path: Path,
    control: &Control,
) -> Result<(FineMap, Vec<Option<usize>>)> {
    settings.max_causal = settings.max_causal.min(ld.variants());
    require(settings.max_causal > 0, || {
        "Fine-mapping needs at least one variant.".into()
    })?;
    let conditioner = &mut Conditioner::new(ld, scores, settings.prior_variance.recip())?;
    let is_small = ld.variants() <= settings.max_unscreened
        || (is_exact(ld, &settings) && is_enumerable(ld.variants(), settings.max_causal));
    let found = if is_small {
        search(scores, ld, settings, seed, path, control)?
    } else {
        search_shortlist(scores, conditioner, settings, seed, path, control)?
    };
    let best = found.posterior.best[0].columns.clone();
    Ok((found, signals(best, conditioner, &settings, path)))
}

/// With one causal variant, LD plays no part.
fn is_exact(ld: &impl Ld, settings: &Settings) -> bool {
    ld.people() == 0.0 || settings.max_causal == 1
}

fn search_shortlist(
    scores: Scores,
    conditioner: &mut Conditioner<impl Ld>,
    settings: Settings,
    seed: u64,
    path: Path,
    control: &Control,
) -> Result<FineMap> {
    let (ld, mut likely) = (conditioner.study().reference(), Vec::new());
    add_likely_signals(&mut likely, conditioner, &settings, path);
    let mut shortlist = Shortlist::new(ld.variants());
    shortlist.extend(&likely, conditioner, &settings, path);
    let mut extensions = 0..MAX_EXTENSIONS;
    loop {
        let listed = shortlist.variants();
        let gathered = |values: &[f64]| listed.iter().map(|&at| values[at]).collect::<Vec<_>>();
        let [z, sizes, frequencies] = &[scores.z, scores.sizes, scores.frequencies].map(gathered);
        let part = Part {
            ld,
            listed: &listed,
        };
        let mut found = search(
            Scores {
                z,
                sizes,
                frequencies,
            },
            &part,
            settings,
            seed,
            path,
            control,
        )?;
        let members = found
            .posterior
            .best
            .iter_mut()
            .map(|best| &mut best.columns);
        let drawn = found.draws.iter_mut().map(|draw| &mut draw.0);
        members
            .chain(drawn)
            .flatten()
            .for_each(|at| *at = listed[*at]);
        let best = found.posterior.best[0].columns.clone();
        if !shortlist.extend(&best, conditioner, &settings, path) || extensions.next().is_none() {
            let next = Additions::to(&best, conditioner, &settings, path);
            let odds = if best.len() < settings.max_causal {
                next.log_odds.min(700.0).exp()
            } else {
                0.0
            };
            include_unlisted(
                &mut found,
                &listed,
                next.shares.iter().map(|share| odds * share).collect(),
            );
            return Ok(found);
        }
    }
}

fn is_enumerable(variants: usize, max: usize) -> bool {
    model_count(variants, Sizes { min: 0, max }) <= MAX_ENUMERATED
}

fn search(
    scores: Scores,
    ld: &impl Ld,
    mut settings: Settings,
    seed: u64,
    path: Path,
    control: &Control,
) -> Result<FineMap> {
    let (variants, ridge) = (ld.variants(), settings.prior_variance.recip());
    let conditioner = &mut Conditioner::new(ld, scores, ridge)?;
    let max = settings.max_causal.min(variants);
    if !is_exact(ld, &settings) {
        settings.max_causal = max;
        return sampled_ld::sample(conditioner, &settings, seed, path, control);
    }
    let correlations = Correlations {
        ld: conditioner.study(),
        rows: vec![OnceLock::new(); variants],
        remembered: AtomicUsize::new(0),
    };
    let regression = &Regression::new(
        correlations,
        scores.z,
        Noise::Known { variance: 1.0 },
        &vec![ridge; variants],
        &vec![settings.log_odds; variants],
        &[],
    )?;
    let sizes = Sizes { min: 0, max };
    let (mut posterior, inclusion_se, draws) = if is_enumerable(variants, max) {
        let mut tally = Tally::new(variants, sizes, settings.keep.max(ENUMERATED_DRAWS));
        let (factor, scores) = (
            &mut Factor::new(regression, path),
            &mut Padded::zeros(variants),
        );
        enumerate(factor, max, scores, &mut tally, path);
        let posterior = tally.finish();
        let share = |log_weight: f64| (log_weight - posterior.log_evidence).exp();
        let best = posterior.best.iter();
        let draws = best.map(|model| (model.columns.clone(), share(model.log_weight)));
        let draws = draws.collect();
        (posterior, None, draws)
    } else {
        let Settings { stopping, keep, .. } = settings;
        let found = sample(regression, sizes, stopping, keep, seed, path, control)?;
        let total: u64 = found.draws.iter().map(|draw| draw.1).sum();
        let share = |(columns, count)| (columns, count as f64 / total as f64);
        let draws = found.draws.into_iter().map(share).collect();
        (found.posterior, Some(found.inclusion_se), draws)
    };
    posterior.best.truncate(settings.keep);
    Ok(FineMap {
        posterior,
        inclusion_se,
        draws,
    })
}

/// An unlisted variant is taken to be independent of the others, with its odds as an addition to the
/// best configuration. Its error is taken to be as large as its probability.
fn include_unlisted(found: &mut FineMap, listed: &[usize], mut odds: Vec<f64>) {
    listed.iter().for_each(|&at| odds[at] = 0.0);
    found.posterior.log_evidence += odds.iter().map(|odds| odds.ln_1p()).sum::<f64>();
    let spread = |values: &mut Vec<f64>| {
        let mut all: Vec<f64> = odds.iter().map(|odds| odds / (1.0 + odds)).collect();
        listed
            .iter()
            .zip(&*values)
            .for_each(|(&at, &value)| all[at] = value);
        *values = all;
    };
    spread(&mut found.posterior.inclusion);
    found.inclusion_se.iter_mut().for_each(spread);
}

/// Counts every configuration that extends the factor's with later variants.
fn enumerate<G: Gram>(
    factor: &mut Factor<G>,
    most: usize,
    scores: &mut Padded,
    tally: &mut Tally,
    path: Path,
) {
    let (own, first) = match factor.chosen().last() {
        None => (0.0, 0),
        Some(last) => (f64::NEG_INFINITY, last + 1),
    };
    factor.score_additions(scores);
    scores[..first].fill(f64::NEG_INFINITY);
    tally.count(path, factor, own, scores);
    if factor.chosen().len() + 1 < most {
        for variant in first..scores.len() - 1 {
            factor.add(variant);
            enumerate(factor, most, scores, tally, path);
            factor.remove(variant);
        }
    }
}

struct Correlations<'a, L> {
    ld: &'a L,
    rows: Vec<OnceLock<Vec<f64>>>,
    remembered: AtomicUsize,
}

impl<L: Ld> Gram for Correlations<'_, L> {
    fn diagonal(&self, _: usize) -> f64 {
        1.0
    }

    fn write_row(&self, variant: usize, row: &mut [f64]) {
        if let Some(known) = self.rows[variant].get() {
            return row.copy_from_slice(known);
        }
        // Formed outside the lock: a thread that waits on the pool may take up another chain.
        let formed = self.ld.row(variant);
        row.copy_from_slice(&formed);
        if self.remembered.fetch_add(row.len(), Relaxed) < MAX_REMEMBERED {
            self.rows[variant].get_or_init(|| formed);
        }
    }
}
