//! Runs the chain for as long as a gene's p-value needs, and sums it up.

use super::chain::Chain;
use super::columns::Columns;
use super::effect::Effect;
use super::neighbourhood::Target;
use super::tilts::{PLEIOTROPIC, POSTERIOR, SHARES};
use super::trace::{Component, Pool, Trace};
use super::{Instruments, Prior, Region};
use crate::error::require;
use crate::random::{Stream, stream};
use crate::simd::{Lanes, Path};
use crate::subsets::Noise;
use crate::{Control, Result};

/// Variants with less posterior probability are not reported.
const MIN_REPORTED: f64 = 0.05;
/// Errors in the score that add less than this to the variance of a z-score are left out.
const NEGLIGIBLE_ERROR: f64 = 0.1;

#[derive(Clone, Debug)]
pub struct Settings {
    pub prior: Prior,
    pub effort: Effort,
}

#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// Multiplies the number of steps.
    pub length: f64,
    /// A p-value that is surely below this is not refined.
    pub least_p: f64,
}

pub struct Outcome<'a> {
    /// The products with all the region's variants.
    pub xty: &'a [f64],
    pub noise: Noise,
    pub seed: u64,
}

/// Effects are in outcome units per exposure unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    /// The median, the SD, and the central 95%.
    pub beta: f64,
    pub se: f64,
    pub interval: (f64, f64),
    /// Twice the smaller tail at 0, and the Monte Carlo error of its log10.
    pub p: f64,
    pub log10_p_error: f64,
    /// The probability, from even odds, that some variant acts on the outcome directly.
    pub pleiotropy: f64,
    /// Variants of the region, each with the probability that it or a proxy does, the likeliest first.
    pub pleiotropic_variants: Vec<(usize, f64)>,
    pub candidates: usize,
    pub steps: usize,
}

impl Posterior {
    /// For a region that is these variants of a larger one.
    pub(crate) fn among(mut self, variants: &[usize]) -> Self {
        for (variant, _) in &mut self.pleiotropic_variants {
            *variant = variants[*variant];
        }
        self
    }
}

pub fn fit(
    region: &impl Region,
    instruments: &Instruments,
    outcome: &Outcome,
    Settings { prior, effort }: &Settings,
    path: Path,
    control: &Control,
) -> Result<Posterior> {
    prior.check()?;
    let sd = match outcome.noise {
        Noise::Known { variance } => variance.sqrt(),
        Noise::Unknown { observations, yty } => (yty / f64::from(observations)).sqrt(),
    };
    require(
        outcome.xty.len() == region.squares().len() && sd > 0.0,
        || "The outcome must vary, and have a product with each variant.".into(),
    )?;
    let xty: Vec<f64> = outcome.xty.iter().map(|product| product / sd).collect();
    let columns = Columns::new(region, instruments, &xty, prior);
    let growth = prior.growth(instruments.variants.len());
    // A small region's steps are cheap, and it gets more of them.
    let bonus = (200.0 / (columns.score() + 20) as f64).clamp(1.0, 6.0);
    let effort = &Effort {
        length: effort.length * bonus,
        ..*effort
    };
    let random = &mut stream(outcome.seed, 0);

    let mut target = Target {
        variance: 1.0,
        sign: 1.0,
        mixture: Lanes::ZERO,
    };
    target.mixture.0[POSTERIOR] = 1.0;
    let plain = columns.regressions(prior, None)?;
    let mut chain = Chain::new(&plain, prior, &growth, target, path);
    let pilot = settle(&mut chain, effort, random, path);
    target.sign = 1f64.copysign(pilot.mean);
    if let Noise::Unknown { observations, .. } = outcome.noise {
        let (explained, size) = (chain.explained(), chain.state.chosen.len());
        target.variance = residual_variance(
            observations.into(),
            explained,
            size,
            (pilot.mean / pilot.sd).powi(2),
        );
    }
    let error_variance = pilot.mean.powi(2) / target.variance;
    let with_errors;
    if error_variance * columns.largest_error() > NEGLIGIBLE_ERROR {
        with_errors = columns.regressions(prior, Some(error_variance.recip()))?;
        let state = chain.state;
        chain = Chain::new(&with_errors, prior, &growth, target, path);
        chain.state = state;
    }
    chain.aim(target);
    let (trace, rungs) = sample(&mut chain, effort, random, control)?;
    let pool = trace.pool(trace.len() / 4, rungs);
    let units = sd * instruments.score_scale;
    let averaged = average(&pool, &columns.candidates.variants, chain.target().sign);
    Ok(averaged.summarise(prior.none, instruments.relative_variance, units, path))
}

/// In units of the outcome's variance. The exposure's share goes back in as far as it matters to
/// significance, which makes the test a score test, and keeps it safe in small samples.
fn residual_variance(observations: f64, explained: f64, size: usize, z_squared: f64) -> f64 {
    let freedom = (observations - size as f64 - z_squared.min(30.0)).max(1.0);
    ((observations - explained).max(1e-6 * observations) / freedom).min(1.0)
}

/// Walks from the empty model into the posterior, and gives a first estimate.
fn settle<R: Region>(
    chain: &mut Chain<R>,
    effort: &Effort,
    random: &mut Stream,
    path: Path,
) -> Effect {
    let mut trace = Trace::default();
    while (trace.len() as f64) < effort.length * (32 + 12 * chain.state.chosen.len()) as f64 {
        trace.start_round(chain.target().mixture);
        (0..16).for_each(|_| chain.step(random, &mut trace));
    }
    let pool = trace.pool(trace.len() / 2, Lanes::ONE);
    let components: Vec<_> = pool.models().map(|(.., component)| component).collect();
    Effect::new(&components, 0.0, path)
}

/// After each round, the mixture is set to give every rung its share. Also gives the rungs' totals.
fn sample<R: Region>(
    chain: &mut Chain<R>,
    effort: &Effort,
    random: &mut Stream,
    control: &Control,
) -> Result<(Trace, Lanes)> {
    let (mut trace, mut rungs, mut turns) = (Trace::default(), Lanes::ONE, 0);
    loop {
        let mut target = chain.target();
        trace.start_round(target.mixture);
        for _ in 0..(trace.len() / 4).max(48) {
            control.check()?;
            chain.step(random, &mut trace);
        }
        let pool = trace.pool(trace.len() / 4, rungs);
        rungs = pool.rungs;
        if pool.tail() > 0.75 && turns < 3 {
            // The estimate is on the other side, whose tail the ladder does not reach.
            (trace, rungs, turns) = (Trace::default(), Lanes::ONE, turns + 1);
            target.sign = -target.sign;
        } else if is_enough(&pool, effort) {
            return Ok((trace, rungs));
        }
        target.mixture = SHARES / rungs;
        chain.aim(target);
    }
}

/// A short chain errs toward small p, by missing the models that need no effect. So the smaller p
/// is, the longer the chain must have looked for them.
fn is_enough(pool: &Pool, effort: &Effort) -> bool {
    let p = 2.0 * pool.tail();
    // The least and the most steps, and the error of ln p that is enough between them.
    let (least, most, error) = match p {
        0.3.. => (180.0, 500.0, 0.25),
        0.01.. => (350.0, 2000.0, 0.2),
        _ if p < effort.least_p => (800.0, 800.0, 0.0),
        0.001.. => (1000.0, 5000.0, 0.22),
        1e-14.. => (3000.0, 30000.0, 0.24),
        _ => (3000.0, 12000.0, 0.5),
    };
    let steps = pool.steps() as f64 / effort.length;
    steps >= most || steps >= least && pool.error() * effort.length.sqrt() <= error
}

/// The prior expects pleiotropy so as to protect p. Its probability is reported free of that lean.
fn at_even_odds(pleiotropic: f64, none: f64) -> f64 {
    let (with, without) = (
        pleiotropic / (1.0 - none),
        (1.0 - pleiotropic).max(0.0) / none,
    );
    with / (with + without)
}

fn average(pool: &Pool, variants: &[usize], sign: f64) -> Averaged {
    let (mut inclusion, mut components) = (vec![0.0; variants.len()], Vec::new());
    let mut pleiotropic = 0.0;
    for (base, addition, component) in pool.models() {
        base.iter()
            .chain(&addition)
            .for_each(|&member| inclusion[member] += component.weight);
        if !base.is_empty() || addition.is_some() {
            pleiotropic += component.weight;
        }
        components.push(component);
    }
    let tail = pool.tail().min(1.0 - f64::EPSILON);
    Averaged {
        components,
        tail: (tail, sign),
        error: pool.error(),
        pleiotropic: pool.rungs.0[PLEIOTROPIC],
        inclusion: (variants.iter().copied())
            .zip(inclusion.iter().map(|weight| weight / pleiotropic))
            .collect(),
        candidates: variants.len(),
        steps: pool.steps(),
    }
}

/// An average over models, however they were drawn.
pub(super) struct Averaged {
    pub components: Vec<Component>,
    /// The probability that the effect does not have this sign, and the error of its logarithm.
    pub tail: (f64, f64),
    pub error: f64,
    /// The probability of a direct effect, and each variant's if there is one.
    pub pleiotropic: f64,
    pub inclusion: Vec<(usize, f64)>,
    pub candidates: usize,
    pub steps: usize,
}

impl Averaged {
    pub fn summarise(self, none: f64, relative_variance: f64, units: f64, path: Path) -> Posterior {
        let pleiotropy = at_even_odds(self.pleiotropic, none);
        let mut variants = self.inclusion;
        variants.retain_mut(|(_, probability)| {
            *probability *= pleiotropy;
            *probability >= MIN_REPORTED
        });
        variants.sort_by(|a, b| b.1.total_cmp(&a.1));
        let effect = Effect::new(&self.components, relative_variance, path);
        let (tail, sign) = self.tail;
        let negative = if sign > 0.0 { tail } else { 1.0 - tail };
        let quantile = |probability| units * effect.quantile(probability, negative);
        Posterior {
            beta: quantile(0.5),
            se: units * effect.sd,
            interval: (quantile(0.025), quantile(0.975)),
            p: 2.0 * tail.min(1.0 - tail),
            log10_p_error: self.error / std::f64::consts::LN_10,
            pleiotropy,
            pleiotropic_variants: variants,
            candidates: self.candidates,
            steps: self.steps,
        }
    }
}
