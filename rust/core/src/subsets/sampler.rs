//! The posterior from several chains, which run until every inclusion probability is precise.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::chain::{Chain, Moments, Visits};
use super::{Gram, Model, Posterior, Regression, Sizes, Tally, batch_means, shotgun};
use crate::random::stream;
use crate::simd::{Path, add_scaled};
use crate::{Control, Result};

pub(crate) const CHAINS: usize = 8;
const BURN_IN: u64 = 48;
/// A rough run, which seeks no best models, may start sooner.
const ROUGH_BURN_IN: u64 = 16;
const ROUGH_PRECISION: f64 = 0.02;
/// A chain holds from this many batches to twice as many, when they are joined in pairs.
const BATCHES: usize = 8;
/// Effects and sizes need less precision, so only one sweep in this many adds to them.
const SWEEPS_PER_MOMENT: u64 = 4;
const MAX_DRAWS_PER_CHAIN: usize = 4096;
const SCOUT_ITERATIONS: u64 = 100;

#[derive(Clone, Copy, Debug)]
pub struct Stopping {
    /// The standard error that every inclusion probability must reach.
    pub precision: f64,
    /// Over all chains. The round of batches that passes it is the last.
    pub most_sweeps: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// `log_evidence` is an estimate, and NaN if the best models are too rare to have been drawn.
    pub posterior: Posterior,
    pub inclusion_se: Vec<f64>,
    /// The distinct models among evenly spaced draws, and how often each was drawn.
    pub draws: Vec<(Vec<usize>, u64)>,
    pub sweeps: u64,
}

/// Progress is in sweeps. With a `keep` of 0, neither the best models nor the evidence is sought.
pub fn sample<G: Gram + Sync>(
    regression: &Regression<G>,
    sizes: Sizes,
    stopping: Stopping,
    keep: usize,
    seed: u64,
    path: Path,
    control: &Control,
) -> Result<Sample> {
    let columns = regression.columns();
    let sizes = sizes.within(regression.candidates().len())?;
    let rough = keep == 0 && stopping.precision >= ROUGH_PRECISION;
    let burn_in = if rough { ROUGH_BURN_IN } else { BURN_IN };
    let start = |index| Run {
        chain: Chain::new(regression, sizes, burn_in, stream(seed, index as u64), path),
        moments: Moments::new(columns, sizes),
        batches: Vec::new(),
        draws: Vec::new(),
        sweeps_per_draw: 1,
        sweeps: 0,
    };
    let mut runs: Vec<Run<G>> = (0..CHAINS).into_par_iter().map(start).collect();
    // A finer precision must also have had the time to meet rarer models.
    let longest = (stopping.most_sweeps / (CHAINS * BATCHES) as u64).max(1);
    let mut length = ((0.1 / stopping.precision) as u64).clamp(1, longest);
    loop {
        let held = runs[0].batches.len();
        runs.par_iter_mut().try_for_each(|run| {
            (held..BATCHES.max(held + 2)).try_for_each(|_| run.add_batch(length, control))
        })?;
        let batches: Vec<&[Visits]> = runs.iter().map(|run| &run.batches[..]).collect();
        let (inclusion, inclusion_se): (Vec<f64>, Vec<f64>) = (0..columns)
            .into_par_iter()
            .with_min_len(256)
            .map(|column| batch_means::estimate(&batches, length as f64, column))
            .unzip();
        let sweeps = runs[0].sweeps * CHAINS as u64;
        let precise = inclusion_se[..regression.counted]
            .iter()
            .all(|&se| se <= stopping.precision);
        if precise || sweeps >= stopping.most_sweeps {
            let (best, log_evidence) = if keep == 0 {
                (Vec::new(), f64::NAN)
            } else {
                let quiet = &Control::default();
                let scout = shotgun(regression, sizes, SCOUT_ITERATIONS, keep, seed, path, quiet)?;
                best_models(&runs, scout.best, sizes, keep)
            };
            let draws = count_draws(&runs);
            let (effects, by_size) = pool_moments(&runs, &inclusion, sizes);
            return Ok(Sample {
                posterior: Posterior {
                    inclusion,
                    effects,
                    by_size,
                    best,
                    log_evidence,
                    models: draws.len() as u64,
                },
                inclusion_se,
                draws,
                sweeps,
            });
        }
        if runs[0].batches.len() == 2 * BATCHES {
            runs.iter_mut().for_each(Run::join_batches);
            length *= 2;
        }
    }
}

/// One chain and its records.
struct Run<'a, G> {
    chain: Chain<'a, G>,
    moments: Moments,
    batches: Vec<Visits>,
    draws: Vec<Model>,
    sweeps_per_draw: u64,
    sweeps: u64,
}

impl<G: Gram> Run<'_, G> {
    fn add_batch(&mut self, length: u64, control: &Control) -> Result<()> {
        for _ in 0..length {
            control.check()?;
            let due = self.sweeps.is_multiple_of(SWEEPS_PER_MOMENT);
            self.chain.sweep(due.then_some(&mut self.moments));
            if self.sweeps.is_multiple_of(self.sweeps_per_draw) {
                self.record_draw();
            }
            self.sweeps += 1;
        }
        control.advance(length);
        self.batches.push(self.chain.take_visits());
        Ok(())
    }

    fn record_draw(&mut self) {
        let mut columns = self.chain.factor.chosen().to_vec();
        columns.sort_unstable();
        self.draws.push(Model {
            columns,
            log_weight: self.chain.factor.log_weight(),
        });
        if self.draws.len() == MAX_DRAWS_PER_CHAIN {
            self.draws = self.draws.drain(..).step_by(2).collect();
            self.sweeps_per_draw *= 2;
        }
    }

    fn join_batches(&mut self) {
        let join = |pair: &[Visits]| {
            let mut joined = pair[0].clone();
            add(&mut joined.entries, &pair[1].entries);
            add(&mut joined.stays, &pair[1].stays);
            joined
        };
        self.batches = self.batches.chunks(2).map(join).collect();
    }
}

fn add(sums: &mut [f64], more: &[f64]) {
    add_scaled(crate::simd::Portable, sums, 1.0, more);
}

fn count_draws<G>(runs: &[Run<G>]) -> Vec<(Vec<usize>, u64)> {
    let mut counts = BTreeMap::<&[usize], u64>::new();
    for draw in runs.iter().flat_map(|run| &run.draws) {
        *counts.entry(&draw.columns).or_default() += 1;
    }
    let owned = |(columns, count): (&[usize], u64)| (columns.to_vec(), count);
    counts.into_iter().map(owned).collect()
}

/// The model-averaged effects and the probability of each size.
fn pool_moments<G>(runs: &[Run<G>], inclusion: &[f64], sizes: Sizes) -> (Vec<f64>, Vec<f64>) {
    let mut all = Moments::new(inclusion.len(), sizes);
    for run in runs {
        add(&mut all.inclusion, &run.moments.inclusion);
        add(&mut all.effects, &run.moments.effects);
        add(&mut all.by_size, &run.moments.by_size);
    }
    // The mean effect where the column is in, times the more precise probability that it is.
    let effect = |j: usize| all.effects[j] / all.inclusion[j].max(f64::MIN_POSITIVE) * inclusion[j];
    let steps: f64 = all.by_size.iter().sum();
    let share = |size: usize| match sizes.max {
        0 => 1.0,
        _ => all.by_size[size].max(0.0) / steps,
    };
    (
        (0..inclusion.len()).map(effect).collect(),
        (0..=sizes.max).map(share).collect(),
    )
}

/// The best models, and the log evidence: the weight of a set of models over its share of the draws.
/// Half of the chains name the set and the others count, or rare models would seem common.
fn best_models<G>(
    runs: &[Run<G>],
    scouted: Vec<Model>,
    sizes: Sizes,
    keep: usize,
) -> (Vec<Model>, f64) {
    let (naming, counting) = runs.split_at(CHAINS / 2);
    let named = scouted
        .iter()
        .chain(naming.iter().flat_map(|run| &run.draws));
    let mut known: BTreeMap<&[usize], f64> = named
        .map(|model| (&model.columns[..], model.log_weight))
        .collect();
    let counted = || counting.iter().flat_map(|run| &run.draws);
    let hits = counted().filter(|draw| known.contains_key(&draw.columns[..]));
    let share = hits.count() as f64 / counted().count() as f64;
    let largest = known.values().copied().fold(f64::MIN, f64::max);
    let sum: f64 = known.values().map(|weight| (weight - largest).exp()).sum();
    let log_evidence = if share > 0.0 {
        largest + (sum / share).ln()
    } else {
        f64::NAN
    };
    known.extend(counted().map(|model| (&model.columns[..], model.log_weight)));
    let mut tally = Tally::new(0, sizes, keep);
    for (columns, log_weight) in known {
        tally.offer(log_weight, || columns.to_vec());
    }
    (tally.finish().best, log_evidence)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subsets::testing::{Design, assert_close, direct_posterior};

    const STOPPING: Stopping = Stopping {
        precision: 0.001,
        most_sweeps: 2_000_000,
    };

    fn assert_converges(design: Design, sizes: Sizes, path: Path) {
        let regression = design.build();
        let found = sample(
            &regression,
            sizes,
            STOPPING,
            3,
            1,
            path,
            &Control::default(),
        )
        .unwrap();
        let exact = direct_posterior(&regression, sizes, 3);
        assert!(found.inclusion_se.iter().all(|&se| se <= 0.001));
        assert_close(&found.posterior.inclusion, &exact.inclusion, 0.005);
        assert_close(&found.posterior.effects, &exact.effects, 0.02);
        assert_close(&found.posterior.by_size, &exact.by_size, 0.03);
        assert_close(&[found.posterior.log_evidence], &[exact.log_evidence], 0.02);
        assert_eq!(found.posterior.best[0].columns, exact.best[0].columns);
    }

    #[test]
    fn every_path_converges_to_the_exact_posterior_at_any_sizes() {
        for path in Path::available() {
            for (min, max) in [(0, 0), (0, 1), (0, 11), (1, 3), (2, 2), (11, 11)] {
                assert_converges(Design::WEAK, Sizes { min, max }, path);
            }
        }
    }

    #[test]
    fn it_copes_with_strong_signals_near_duplicates_and_few_observations() {
        let duplicates = Design {
            correlation: 0.9999,
            r_squared: 0.5,
            ..Design::WEAK
        };
        let few = Design {
            observations: 6,
            ..Design::WEAK
        };
        for design in [Design::STRONG, duplicates, few] {
            assert_converges(design, Sizes { min: 0, max: 11 }, Path::chosen());
        }
    }
}
