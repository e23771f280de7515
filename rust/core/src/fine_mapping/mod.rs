//! Which variants of a region are causal: the subset search on z-scores and LD.

mod shortlist;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::error::require;
use crate::simd::{Padded, Path};
use crate::study_ld::StudyLd;
use crate::subsets::{
    Factor, Gram, Noise, Posterior, Regression, Sizes, Stopping, Tally, model_count, sample,
};
use crate::{Control, Result};
use shortlist::Shortlist;

/// Up to here, scoring every configuration is no slower than sampling.
const MAX_ENUMERATED: f64 = 3e6;
/// The configurations that stand for an enumerated posterior.
const ENUMERATED_DRAWS: usize = 1000;
/// A shortlist is extended at most this often.
const MAX_EXTENSIONS: usize = 3;
/// Members of a configuration that correlate above this are one signal.
const COPY_R: f64 = 0.995;
/// Rows past this many numbers are formed anew each time.
const MAX_REMEMBERED: usize = 1 << 25;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub most_causal: usize,
    /// The log odds that one variant is causal.
    pub log_odds: f64,
    /// Of a causal variant's expected z-score.
    pub prior_variance: f64,
    /// Of a z-score about what the model expects.
    pub noise_variance: f64,
    /// Of more variants than this, only a shortlist is sampled.
    pub most_unscreened: usize,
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
    z: &[f64],
    ld: &StudyLd,
    settings: Settings,
    seed: u64,
    path: Path,
    control: &Control,
) -> Result<(FineMap, Vec<Option<usize>>)> {
    require(ld.variants() == z.len() && settings.most_causal > 0, || {
        "The z-scores and their LD do not match in size.".into()
    })?;
    let max = settings.most_causal.min(z.len());
    let whole = regression(z, ld, (0..z.len()).collect(), settings)?;
    let factor = &mut Factor::new(&whole, path);
    if z.len() <= settings.most_unscreened || is_enumerable(z.len(), max) {
        let found = search(&whole, settings, seed, path, control)?;
        factor.move_to(&found.posterior.best[0].columns);
        return Ok((found, signals(factor, max)));
    }
    let mut shortlist = Shortlist::new(z.len());
    add_likely_signals(factor, max);
    shortlist.extend(factor);
    let mut extensions = 0..MAX_EXTENSIONS;
    loop {
        let listed = shortlist.variants();
        let part = regression(z, ld, listed.clone(), settings)?;
        let mut found = search(&part, settings, seed, path, control)?;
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
        factor.move_to(&found.posterior.best[0].columns);
        if !shortlist.extend(factor) || extensions.next().is_none() {
            include_unlisted(&mut found, &listed, factor, max);
            return Ok((found, signals(factor, max)));
        }
    }
}

fn regression<'a>(
    z: &[f64],
    ld: &'a StudyLd,
    variants: Vec<usize>,
    settings: Settings,
) -> Result<Regression<Correlations<'a>>> {
    let z: Vec<f64> = variants.iter().map(|&variant| z[variant]).collect();
    let ld = Correlations {
        ld,
        variants,
        rows: vec![OnceLock::new(); z.len()],
        remembered: AtomicUsize::new(0),
    };
    let variance = settings.noise_variance;
    Regression::new(
        ld,
        &z,
        Noise::Known { variance },
        &vec![variance / settings.prior_variance; z.len()],
        &vec![settings.log_odds; z.len()],
        &[],
    )
}

fn is_enumerable(variants: usize, max: usize) -> bool {
    model_count(variants, Sizes { min: 0, max }) <= MAX_ENUMERATED
}

fn search(
    regression: &Regression<Correlations>,
    settings: Settings,
    seed: u64,
    path: Path,
    control: &Control,
) -> Result<FineMap> {
    let variants = regression.columns();
    let max = settings.most_causal.min(variants);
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
/// factor's configuration. Its error is taken to be as large as its probability.
fn include_unlisted<G: Gram>(
    found: &mut FineMap,
    listed: &[usize],
    factor: &Factor<G>,
    most: usize,
) {
    let mut scores = Padded::zeros(factor.regression().columns());
    factor.score_additions(&mut scores);
    if factor.chosen().len() == most {
        scores.fill(f64::NEG_INFINITY);
    }
    listed.iter().for_each(|&at| scores[at] = f64::NEG_INFINITY);
    let own = factor.log_weight();
    let odds: Vec<f64> = scores.iter().map(|score| (score - own).exp()).collect();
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

/// Adds the best variant while some addition is more likely than none. A signal that many variants
/// share can be likely, and yet be absent from the best configuration. Gives the next additions' scores.
fn add_likely_signals<G: Gram>(factor: &mut Factor<G>, most: usize) -> Padded {
    let mut scores = Padded::zeros(factor.regression().columns());
    loop {
        factor.score_additions(&mut scores);
        let own = factor.log_weight();
        // Copies of a member are likely additions too, but by their prior alone.
        let prior = factor.regression().log_odds[0];
        let supported = scores.iter().filter(|&&score| score > own + prior);
        let odds: f64 = supported.map(|score| (score - own).exp()).sum();
        if odds < 1.0 || factor.chosen().len() == most {
            return scores;
        }
        let next = (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        factor.add(next.expect("the odds are of some variant"));
    }
}

/// Each member of the factor's configuration is a signal. A variant belongs to the one whose place it
/// takes best, unless it does better still as an addition.
fn signals<G: Gram>(factor: &mut Factor<G>, most: usize) -> Vec<Option<usize>> {
    let mut highest = add_likely_signals(factor, most);
    let mut signals = vec![None; highest.len()];
    let mut scores = highest.clone();
    let (members, mut row) = (factor.chosen().to_vec(), vec![0.0; highest.len()]);
    for &member in &members {
        factor.regression().gram.write_row(member, &mut row);
        let signal = members.iter().position(|&other| row[other].abs() > COPY_R);
        factor.remove(member);
        factor.score_additions(&mut scores);
        factor.add(member);
        for (variant, &score) in scores.iter().enumerate() {
            if score > highest[variant] {
                (highest[variant], signals[variant]) = (score, signal);
            }
        }
    }
    signals
}

struct Correlations<'a> {
    ld: &'a StudyLd<'a>,
    variants: Vec<usize>,
    rows: Vec<OnceLock<Vec<f64>>>,
    remembered: AtomicUsize,
}

impl Gram for Correlations<'_> {
    fn diagonal(&self, _: usize) -> f64 {
        1.0
    }

    fn write_row(&self, variant: usize, row: &mut [f64]) {
        if let Some(known) = self.rows[variant].get() {
            return row.copy_from_slice(known);
        }
        // Formed outside the lock: a thread that waits on the pool may take up another chain.
        let formed = self.ld.correlations(self.variants[variant], &self.variants);
        row.copy_from_slice(&formed);
        if self.remembered.fetch_add(row.len(), Relaxed) < MAX_REMEMBERED {
            self.rows[variant].get_or_init(|| formed);
        }
    }
}
