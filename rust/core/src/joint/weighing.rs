//! One Gibbs sampler over the terms of many regions and the priors that they share.
//!
//! Each probability is thus averaged over what the scan leaves unknown about the priors. A single
//! locus teaches little, and rests on the stated ones.

use rand::RngExt;
use rayon::prelude::*;

use super::chain::{Chain, pick};
use super::priors::{Counts, Opportunities, Priors, detection};
use super::region::{Component, Gene, Lone, Region};
use super::{Kind, MAX_SIGNALS, SCALES};
use crate::random::{Stream, stream};
use crate::simd::{Lanes, Path, Simd};
use crate::{Control, Result, dispatch};

/// Two exposures are rivals if their predictors, or their strongest sites, have this |r|.
const RIVAL_R: f64 = 0.5;
const REGIONS_PER_TASK: usize = 8;

pub struct Input {
    pub region: Region,
    /// The variance of the outcome's z-scores where it has no signal.
    pub background: f64,
    pub seed: u64,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub priors: Priors,
    pub learns: bool,
    pub burn_in: u32,
    pub sweeps: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub exposure: usize,
    pub pip: f64,
    /// That its strongest signal acts on the outcome, but not through it.
    pub other_route: f64,
    pub association: f64,
    pub overlap: f64,
    /// The exposures that could explain the same signal, each with its `pip`.
    pub rivals: Vec<(usize, f64)>,
}

pub struct Weighed {
    /// For each region.
    pub verdicts: Vec<Vec<Verdict>>,
    /// The posterior mean.
    pub priors: Priors,
    /// The χ² that the terms of each kind explain.
    pub explained: [f64; 4],
}

pub fn weigh(
    inputs: &[Input],
    plan: Plan,
    seed: u64,
    path: Path,
    control: &Control,
) -> Result<Weighed> {
    let mut opportunities = Opportunities::default();
    inputs
        .iter()
        .for_each(|input| input.add_opportunities(&mut opportunities));
    let mut states: Vec<State> = inputs.iter().map(State::new).collect();
    let (mut priors, mut mean, mut random) = (plan.priors, Priors::default(), stream(seed, 0));
    let mut level = 1.0;
    for sweep in 0..plan.burn_in + plan.sweeps {
        control.check()?;
        let (odds, is_kept) = (priors.odds(&opportunities), sweep >= plan.burn_in);
        let step = |states: &mut [State]| {
            let mut counts = Counts::default();
            dispatch!(path, |simd| for state in states {
                state.sweep(simd, &odds, is_kept, &mut counts);
            });
            counts
        };
        // The counts are whole numbers, so their sum does not depend on its order.
        let counts = match states.len() > REGIONS_PER_TASK {
            true => states.par_chunks_mut(REGIONS_PER_TASK).map(step).reduce(
                Counts::default,
                |mut all, more| {
                    all.add(&more);
                    all
                },
            ),
            false => step(&mut states),
        };
        mean.add_share(&priors, f64::from(is_kept) / f64::from(plan.sweeps));
        if plan.learns {
            priors.redraw(
                &plan.priors,
                &mut level,
                counts,
                &opportunities,
                &mut random,
            );
        }
    }
    let sweeps = f64::from(plan.sweeps);
    let mut explained = [0.0; 4];
    for state in &states {
        let in_chains = state
            .chains
            .iter()
            .flat_map(|chain| chain.explained.into_iter().enumerate());
        let alone = state
            .lone
            .iter()
            .map(|one| (one.term.kind as usize, one.visits * one.explained));
        in_chains
            .chain(alone)
            .for_each(|(kind, sum)| explained[kind] += sum / sweeps);
    }
    Ok(Weighed {
        verdicts: states.iter().map(|state| state.verdicts(sweeps)).collect(),
        priors: mean,
        explained,
    })
}

impl Input {
    /// The χ², over the variance of all noise, from which a term counts towards the priors.
    fn least_counted(&self) -> f64 {
        self.region.detected_z.powi(2)
    }

    fn add_opportunities(&self, opportunities: &mut Opportunities) {
        let (region, mut known) = (&self.region, [None; MAX_SIGNALS + 1]);
        let mut add = |kind: Kind, weight: f64, effects: usize| {
            let effects = if kind == Kind::Hidden {
                effects.clamp(1, MAX_SIGNALS)
            } else {
                1
            };
            let find = || {
                detection(
                    effects,
                    self.least_counted(),
                    region.noise * self.background,
                )
            };
            opportunities.add(kind, weight, *known[effects].get_or_insert_with(find));
        };
        add(Kind::Variant, region.variants, 1);
        let lone = region.lone.iter().filter(|term| term.kind != Kind::Variant);
        lone.for_each(|term| add(term.kind, term.weight, term.effects));
        for component in &region.components {
            for gene in component.genes.iter().filter(|gene| gene.is_reported) {
                add(Kind::Gene, gene.weight, 1);
                add(Kind::Hidden, gene.weight, gene.sites.len());
            }
            let sites = component.sites.iter().filter(|site| site.is_counted);
            sites.for_each(|site| add(Kind::Eqtl, site.weight, 1));
        }
    }
}

struct LoneState<'a> {
    term: &'a Lone,
    /// Its Bayes factors times its weight, and 1, both on a scale at which neither overflows.
    present: Lanes,
    absent: f64,
    explained: f64,
    /// 1 at the scales at which it counts towards the priors.
    is_counted: Lanes,
    visits: f64,
}

impl<'a> LoneState<'a> {
    fn new(term: &'a Lone, background: f64, least_counted: f64) -> Self {
        let explained = term.explained / background;
        let offset = (0.5 * explained - 300.0).max(0.0);
        let information = SCALES * SCALES * Lanes::splat(term.information / background);
        let gain = |i: usize| explained * information.0[i] / (1.0 + information.0[i]);
        let log_bf = |i: usize| 0.5 * (gain(i) - term.effects as f64 * information.0[i].ln_1p());
        let offset = offset.min(log_bf(SCALES.0.len() - 1).max(0.0));
        LoneState {
            term,
            present: Lanes::from_fn(|i| term.weight * (log_bf(i) - offset).exp()),
            absent: (-offset).exp(),
            explained,
            is_counted: Lanes::from_fn(|i| f64::from(gain(i) >= least_counted)),
            visits: 0.0,
        }
    }
}

struct State<'a> {
    region: &'a Region,
    chains: Vec<Chain<'a>>,
    lone: Vec<LoneState<'a>>,
    random: Stream,
}

impl<'a> State<'a> {
    fn new(input: &'a Input) -> Self {
        let Input {
            region,
            background,
            seed,
        } = input;
        let chain = |component| Chain::new(component, *background, input.least_counted());
        State {
            region,
            chains: region.components.iter().map(chain).collect(),
            lone: region
                .lone
                .iter()
                .map(|term| LoneState::new(term, *background, input.least_counted()))
                .collect(),
            random: stream(*seed, 0),
        }
    }

    #[inline(always)]
    fn sweep(&mut self, simd: impl Simd, odds: &[Lanes; 4], is_kept: bool, counts: &mut Counts) {
        for chain in &mut self.chains {
            chain.sweep(simd, odds, is_kept, counts, &mut self.random);
        }
        for one in &mut self.lone {
            let kind = one.term.kind as usize;
            let weights = one.present * odds[kind];
            let present = weights.sum();
            let total = present + one.absent;
            one.visits += f64::from(is_kept) * present / total;
            if one.is_counted == Lanes::ZERO {
                continue;
            }
            let target = self.random.random::<f64>() * total;
            if target < present {
                let scale = pick(weights.0.into_iter(), target);
                counts.0[kind].0[scale] += one.is_counted.0[scale];
            }
        }
    }

    fn verdicts(&self, sweeps: f64) -> Vec<Verdict> {
        let mut verdicts: Vec<Verdict> = (self.region.pairs.iter())
            .map(|pair| Verdict {
                exposure: pair.exposure,
                association: pair.association,
                overlap: pair.overlap,
                ..Verdict::default()
            })
            .collect();
        let find = |exposure| {
            self.region
                .pairs
                .binary_search_by_key(&exposure, |pair| pair.exposure)
        };
        for one in &self.lone {
            match (one.term.kind, find(one.term.exposure)) {
                (Kind::Gene, Ok(at)) => verdicts[at].pip = one.visits / sweeps,
                (Kind::Hidden, Ok(at)) => verdicts[at].other_route = one.visits / sweeps,
                _ => {}
            }
        }
        for (chain, component) in self.chains.iter().zip(&self.region.components) {
            let pip = |gene: usize| (chain.visits[gene].causal / sweeps).clamp(0.0, 1.0);
            for (index, gene) in component.genes.iter().enumerate() {
                let Ok(at) = find(gene.exposure) else {
                    continue;
                };
                let others = component
                    .genes
                    .iter()
                    .enumerate()
                    .filter(|other| other.0 != index);
                let rivals = others.filter(|other| are_rivals(component, gene, other.1));
                verdicts[at].rivals = rivals
                    .map(|(at, other)| (other.exposure, pip(at)))
                    .collect();
                verdicts[at].pip = pip(index);
                verdicts[at].other_route =
                    (chain.visits[index].other_route / sweeps).min(1.0 - pip(index));
            }
        }
        verdicts
    }
}

fn are_rivals(component: &Component, first: &Gene, second: &Gene) -> bool {
    let predictor = |gene: &Gene| -> Vec<(usize, f64)> {
        let place = |(&site, effect): (&usize, &f64)| {
            let positions = component.sites[site].positions.iter();
            let likeliest = positions.max_by(|a, b| a.proposal.total_cmp(&b.proposal));
            likeliest.map(|position| (position.column, position.sign * effect))
        };
        let mut terms: Vec<_> = gene
            .sites
            .iter()
            .zip(&gene.effects)
            .filter_map(place)
            .collect();
        terms.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        terms
    };
    let product = |a: &[(usize, f64)], b: &[(usize, f64)]| -> f64 {
        let with = |&(row, x): &(usize, f64)| -> f64 {
            b.iter()
                .map(|&(column, y)| x * y * component.gram_at(row, column))
                .sum()
        };
        a.iter().map(with).sum()
    };
    let are_alike = |a: &[(usize, f64)], b: &[(usize, f64)]| {
        product(a, b).powi(2) > RIVAL_R * RIVAL_R * product(a, a) * product(b, b)
    };
    let (first, second) = (predictor(first), predictor(second));
    are_alike(&first, &second) || are_alike(&first[..1], &second[..1])
}
