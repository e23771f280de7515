//! The prior of the terms, and its own posterior given how many of each kind are in the model.

use rand_distr::{Distribution, Gamma};

use super::{KINDS, Kind, SCALES};
use crate::random::Stream;
use crate::simd::Lanes;
use crate::special::log_normal_tail;

/// Outcomes differ widely in how many effects they have, and less in the shares of the kinds.
const LEVEL_SHAPE: f64 = 0.5;
const KIND_SHAPE: f64 = 1.0;
const MAX_RATE: f64 = 0.5;
/// How many effects the stated mixture of scales counts for, and that of all kinds for each kind.
const STATED_SCALES: f64 = 8.0;
const POOLED_SCALES: f64 = 30.0;
/// The share of the stated mixture that always stays, so that no size of effect is ruled out.
const KEPT_SCALES: f64 = 0.05;

/// For each [`Kind`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Priors {
    pub rates: [f64; 4],
    pub scales: [Lanes; 4],
}

/// The terms in the model, by kind and scale.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts(pub [Lanes; 4]);

/// The terms that could be in the model.
#[derive(Default)]
pub(super) struct Opportunities {
    /// By kind. Those of variants are counted by `detectable`.
    terms: [f64; 4],
    /// The sum of the terms' squared weights.
    squares: [f64; 4],
    /// The variants at which an effect of each scale would have been seen.
    detectable: Lanes,
}

impl Counts {
    pub fn add(&mut self, other: &Counts) {
        self.0
            .iter_mut()
            .zip(other.0)
            .for_each(|(own, more)| *own += more);
    }
}

impl Opportunities {
    pub fn add(&mut self, kind: Kind, weight: f64) {
        self.terms[kind as usize] += weight;
        self.squares[kind as usize] += weight * weight;
    }
    pub fn add_variants(&mut self, variants: f64, detected_z: f64, background: f64) {
        let seen = |i: usize| {
            let sd = (background + SCALES.0[i].powi(2)).sqrt();
            2.0 * variants * log_normal_tail(detected_z / sd).exp()
        };
        self.terms[Kind::Variant as usize] += variants;
        self.detectable += Lanes::from_fn(seen);
    }
}

impl Priors {
    /// The prior odds at each scale, which a term's weight multiplies. A term of the usual weight
    /// is then in the model with that weight times the rate.
    pub(super) fn odds(&self, opportunities: &Opportunities) -> [Lanes; 4] {
        std::array::from_fn(|kind| {
            let weight = opportunities.squares[kind] / opportunities.terms[kind].max(1e-9);
            self.scales[kind] * Lanes::splat(self.rates[kind] / (1.0 - weight * self.rates[kind]))
        })
    }

    /// Each rate is the `stated` one times a level that all kinds share, times a factor of its own.
    /// Both have gamma priors with a mean of 1. `level` holds the last draw of the first.
    pub(super) fn redraw(
        &mut self,
        stated: &Priors,
        level: &mut f64,
        mut counts: Counts,
        opportunities: &Opportunities,
        random: &mut Stream,
    ) {
        let mut gamma = |shape: f64| {
            Gamma::new(shape.max(1e-2), 1.0).map_or(1.0, |gamma| gamma.sample(random).max(1e-12))
        };
        let variant = Kind::Variant as usize;
        let mut tried = opportunities.terms;
        tried[variant] = (opportunities.detectable * self.scales[variant]).sum();
        let found = counts.0.map(Lanes::sum);
        let expected: f64 = tried.iter().zip(self.rates).map(|(n, rate)| n * rate).sum();
        *level = gamma(LEVEL_SHAPE + found.iter().sum::<f64>()) / (LEVEL_SHAPE + expected / *level);
        for (kind, rate) in self.rates.iter_mut().enumerate() {
            let mean = *level * stated.rates[kind];
            let factor = gamma(KIND_SHAPE + found[kind]) / (KIND_SHAPE + mean * tried[kind]);
            *rate = (mean * factor).min(MAX_RATE);
        }
        // The direct effects that were too weak to be seen still count towards the scales.
        let unseen = Lanes::splat(opportunities.terms[variant]) - opportunities.detectable;
        counts.0[variant] += unseen * self.scales[variant] * Lanes::splat(self.rates[variant]);
        let mut dirichlet = |shapes: Lanes| {
            let draws = Lanes(shapes.0.map(&mut gamma));
            draws * Lanes::splat(draws.sum().recip())
        };
        let mut all = Lanes::ZERO;
        for kind in KINDS.map(|kind| kind as usize) {
            all += counts.0[kind] + stated.scales[kind] * Lanes::splat(STATED_SCALES / 4.0);
        }
        let pooled = dirichlet(all) * Lanes::splat(POOLED_SCALES);
        for ((scales, own), stated) in self.scales.iter_mut().zip(counts.0).zip(stated.scales) {
            let learned = dirichlet(pooled + own);
            *scales = learned + (stated - learned) * Lanes::splat(KEPT_SCALES);
        }
    }

    pub(super) fn add_share(&mut self, other: &Priors, share: f64) {
        for kind in 0..KINDS.len() {
            self.rates[kind] += share * other.rates[kind];
            self.scales[kind] += Lanes::splat(share) * other.scales[kind];
        }
    }
}
