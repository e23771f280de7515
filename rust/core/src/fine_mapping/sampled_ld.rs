//! Fine-mapping with LD from other people.
//!
//! One noise variance cannot serve here. The place of a lone signal needs no LD, while a second
//! signal must stand out from the error of the first one's LD. So each causal variant is redrawn in
//! turn given the others, with the errors that those leave. As the reference grows, these become the
//! conditionals of the exact posterior.
//!
//! Two variants can stand for a third exactly, and the error of their LD can make them seem the
//! better fit. So a doubtful variant, which that error could explain, does not move the others.

use std::collections::BTreeMap;

use rand::RngExt;

use super::additions::{Additions, add_likely_signals};
use super::{FineMap, Settings};
use crate::ld::{Conditioner, Ld};
use crate::random::{Stream, stream};
use crate::simd::Path;
use crate::subsets::{Model, Posterior};
use crate::{Control, Result};

const CHAINS: usize = 8;
const BURN_IN: usize = 4;
/// Each chain's sweeps between two looks at the Monte Carlo error.
const ROUND: usize = 32;
/// With lower log odds, about 20 to 1, a variant whose LD is blurred is doubtful.
const ESTABLISHED: f64 = 3.0;
/// Conditionals past this many numbers are formed anew.
const MAX_REMEMBERED: usize = 1 << 21;

/// A conditional, with how often it has been met since it was last counted.
struct Visited {
    additions: Additions,
    /// Its likeliest variants.
    likeliest: Vec<usize>,
    visits: u32,
}

struct Chain {
    slots: Vec<Option<usize>>,
    is_doubtful: Vec<bool>,
    random: Stream,
    inclusion: Vec<f64>,
}

struct Sampler<'a, 'b, L> {
    conditioner: &'b mut Conditioner<'a, L>,
    settings: &'b Settings,
    path: Path,
    /// By the other variants, and those of them that are conditioned on.
    known: BTreeMap<(Vec<usize>, Vec<usize>), Visited>,
    by_size: Vec<f64>,
    configurations: BTreeMap<Vec<usize>, f64>,
    draws: BTreeMap<Vec<usize>, f64>,
}

pub(super) fn sample<L: Ld>(
    conditioner: &mut Conditioner<L>,
    settings: &Settings,
    seed: u64,
    path: Path,
    control: &Control,
) -> Result<FineMap> {
    let (variants, mut start) = (conditioner.study().variants(), Vec::new());
    add_likely_signals(&mut start, conditioner, settings, path);
    let chain = |number: usize| Chain {
        slots: (0..settings.max_causal)
            .map(|at| start.get(at).copied())
            .collect(),
        is_doubtful: (0..settings.max_causal).map(|slot| slot > 0).collect(),
        random: stream(seed, number as u64),
        inclusion: vec![0.0; variants],
    };
    let mut chains: Vec<Chain> = (0..CHAINS).map(chain).collect();
    let mut sampler = Sampler {
        conditioner,
        settings,
        path,
        known: BTreeMap::new(),
        by_size: vec![0.0; settings.max_causal + 1],
        configurations: BTreeMap::new(),
        draws: BTreeMap::new(),
    };
    for chain in &mut chains {
        (0..BURN_IN).for_each(|_| sampler.sweep(chain, false));
    }
    let mut sweeps = 0;
    loop {
        for chain in &mut chains {
            control.check()?;
            (0..ROUND).for_each(|_| sampler.sweep(chain, true));
            sampler.count(chain);
        }
        sweeps += ROUND;
        let (inclusion, errors) = across(&chains, sweeps as f64);
        let is_precise = errors.iter().all(|&se| se <= settings.stopping.precision);
        if is_precise || (sweeps * CHAINS) as u64 >= settings.stopping.most_sweeps {
            return Ok(sampler.finish(inclusion, errors, (sweeps * CHAINS) as f64));
        }
    }
}

/// Each variant's mean over the chains, and its standard error.
fn across(chains: &[Chain], sweeps: f64) -> (Vec<f64>, Vec<f64>) {
    let count = chains.len() as f64;
    let estimate = |variant: usize| {
        let each = || chains.iter().map(|chain| chain.inclusion[variant] / sweeps);
        let mean = each().sum::<f64>() / count;
        let squares: f64 = each().map(|value| (value - mean).powi(2)).sum();
        (mean.min(1.0), (squares / (count * (count - 1.0))).sqrt())
    };
    (0..chains[0].inclusion.len()).map(estimate).unzip()
}

/// The probability that a slot is filled. The empty slots share one prior between them.
fn filled(additions: &Additions, empty_slots: usize) -> f64 {
    1.0 / (1.0 + empty_slots as f64 * (-additions.log_odds).exp())
}

fn members(slots: &[Option<usize>]) -> Vec<usize> {
    let mut members: Vec<usize> = slots.iter().flatten().copied().collect();
    members.sort_unstable();
    members
}

impl<L: Ld> Sampler<'_, '_, L> {
    fn sweep(&mut self, chain: &mut Chain, counts: bool) {
        if self.known.len() * chain.inclusion.len() > MAX_REMEMBERED {
            self.count(chain);
            self.known.clear();
        }
        for slot in 0..chain.slots.len() {
            let is_established = chain.slots[slot].take().is_some() && !chain.is_doubtful[slot];
            let others = members(&chain.slots);
            let heeded = std::iter::zip(&chain.slots, &chain.is_doubtful)
                .map(|(&other, &is_doubtful)| other.filter(|_| !(is_established && is_doubtful)));
            let heeded = members(&heeded.collect::<Vec<_>>());
            let empty_slots = chain.slots.len() - others.len();
            let visited = self
                .known
                .entry((others, heeded))
                .or_insert_with_key(|(_, heeded)| {
                    let additions =
                        Additions::to(heeded, self.conditioner, self.settings, self.path);
                    Visited {
                        likeliest: likeliest(&additions.shares, self.settings.keep),
                        additions,
                        visits: 0,
                    }
                });
            visited.visits += u32::from(counts);
            let mut point = chain.random.random::<f64>() / filled(&visited.additions, empty_slots);
            if point < 1.0 {
                chain.slots[slot] = visited.additions.shares.iter().position(|share| {
                    point -= share;
                    point < 0.0
                });
            }
            let Additions {
                log_odds,
                is_blurred,
                ..
            } = &visited.additions;
            chain.is_doubtful[slot] =
                chain.slots[slot].is_some_and(|at| is_blurred[at] && *log_odds < ESTABLISHED);
        }
        if counts {
            *self.draws.entry(members(&chain.slots)).or_default() += 1.0;
        }
    }

    /// Adds the whole of each conditional that was met, and not only the draw from it.
    fn count(&mut self, chain: &mut Chain) {
        for ((others, _), visited) in self.known.iter_mut().filter(|(_, one)| one.visits > 0) {
            let (visits, additions) = (f64::from(visited.visits), &visited.additions);
            let full = visits * filled(additions, chain.slots.len() - others.len());
            for (sum, share) in chain.inclusion.iter_mut().zip(additions.shares.iter()) {
                *sum += full * share;
            }
            self.by_size[others.len()] += visits - full;
            self.by_size[others.len() + 1] += full;
            *self.configurations.entry(others.clone()).or_default() += visits - full;
            for &variant in &visited.likeliest {
                let mut with = others.clone();
                with.insert(others.partition_point(|&other| other < variant), variant);
                *self.configurations.entry(with).or_default() += full * additions.shares[variant];
            }
            visited.visits = 0;
        }
    }

    fn finish(self, inclusion: Vec<f64>, errors: Vec<f64>, sweeps: f64) -> FineMap {
        let updates = sweeps * self.settings.max_causal as f64;
        let models = self.configurations.len() as u64;
        let mut best: Vec<(Vec<usize>, f64)> = self.configurations.into_iter().collect();
        best.retain(|(_, weight)| *weight > 0.0);
        best.sort_by(|a, b| b.1.total_cmp(&a.1));
        best.truncate(self.settings.keep.max(1));
        // The best configuration's weight, from its members in turn, fixes the scale of the rest.
        let (mut left, mut entered, mut log_weight) = (best[0].0.clone(), Vec::new(), 0.0);
        while !left.is_empty() {
            let next = Additions::to(&entered, self.conditioner, self.settings, self.path);
            left.sort_by(|&a, &b| next.shares[a].total_cmp(&next.shares[b]));
            entered.extend(left.pop());
            log_weight += next
                .log_odds_of(entered[entered.len() - 1])
                .max(next.log_odds - 700.0);
        }
        let log_evidence = log_weight - (best[0].1 / updates).ln();
        let model = |(columns, weight): (Vec<usize>, f64)| Model {
            columns,
            log_weight: log_evidence + (weight / updates).ln(),
        };
        let draws = self.draws.into_iter();
        FineMap {
            posterior: Posterior {
                inclusion,
                effects: Vec::new(),
                by_size: self.by_size.iter().map(|sum| sum / updates).collect(),
                best: best.into_iter().map(model).collect(),
                log_evidence,
                models,
            },
            inclusion_se: Some(errors),
            draws: draws
                .map(|(members, count)| (members, count / sweeps))
                .collect(),
        }
    }
}

/// The places of the `count` largest shares.
fn likeliest(shares: &[f64], count: usize) -> Vec<usize> {
    let (mut best, mut least) = (Vec::<usize>::with_capacity(count + 1), 0.0);
    for (variant, &share) in shares.iter().enumerate() {
        if share > least {
            best.insert(best.partition_point(|&at| shares[at] >= share), variant);
            if best.len() > count {
                least = best.pop().map_or(0.0, |at| shares[at]);
            }
        }
    }
    best
}
