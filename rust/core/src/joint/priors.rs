//! The prior of the terms, and its own posterior given how many of each kind are in the model.

use std::f64::consts::PI;

use rand_distr::{Distribution, Gamma};

use super::{KINDS, Kind, SCALES};
use crate::random::Stream;
use crate::simd::Lanes;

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

/// The terms in the model that are strong enough to be seen, by kind and scale.
///
/// Weaker ones teach little and could mislead: their rivals are not all listed, and they cannot be
/// told from a polygenic background.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts(pub [Lanes; 4]);

/// The terms that could be in the model, by kind, each counted by its weight.
#[derive(Default)]
pub(super) struct Opportunities {
    terms: [f64; 4],
    /// The sums of the squared weights.
    squares: [f64; 4],
    /// Those at which an effect of each scale would have been seen.
    detectable: [Lanes; 4],
}

impl Counts {
    pub fn add(&mut self, other: &Counts) {
        self.0
            .iter_mut()
            .zip(other.0)
            .for_each(|(own, more)| *own += more);
    }
}

/// The probability at each scale that a term's effects explain a χ² of `least`, in units of the
/// `noise`. Each of its `effects` has an equal share of the scale's variance.
pub(super) fn detection(effects: usize, least: f64, noise: f64) -> Lanes {
    Lanes::from_fn(|i| {
        let information = SCALES.0[i].powi(2) / (effects as f64 * noise);
        chi2_tail(least / information, effects)
    })
}

fn chi2_tail(chi2: f64, dof: usize) -> f64 {
    let half = chi2 / 2.0;
    let (mut tail, mut order, mut term) = match dof % 2 {
        0 => (0.0, 0.0, (-half).exp()),
        _ => (
            libm::erfc(half.sqrt()),
            0.5,
            2.0 * (half / PI).sqrt() * (-half).exp(),
        ),
    };
    for _ in 0..dof / 2 {
        tail += term;
        order += 1.0;
        term *= half / order;
    }
    tail
}

impl Opportunities {
    pub fn add(&mut self, kind: Kind, weight: f64, detection: Lanes) {
        self.terms[kind as usize] += weight;
        self.squares[kind as usize] += if kind == Kind::Variant {
            0.0
        } else {
            weight * weight
        };
        self.detectable[kind as usize] += detection * Lanes::splat(weight);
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
        let tried: [f64; 4] =
            std::array::from_fn(|kind| (opportunities.detectable[kind] * self.scales[kind]).sum());
        let found = counts.0.map(Lanes::sum);
        let expected: f64 = tried.iter().zip(self.rates).map(|(n, rate)| n * rate).sum();
        *level = gamma(LEVEL_SHAPE + found.iter().sum::<f64>()) / (LEVEL_SHAPE + expected / *level);
        for (kind, rate) in self.rates.iter_mut().enumerate() {
            let mean = *level * stated.rates[kind];
            let factor = gamma(KIND_SHAPE + found[kind]) / (KIND_SHAPE + mean * tried[kind]);
            *rate = (mean * factor).min(MAX_RATE);
        }
        // The effects that were too weak to be seen count towards the scales as they are expected.
        for (kind, counts) in counts.0.iter_mut().enumerate() {
            let unseen = Lanes::splat(opportunities.terms[kind]) - opportunities.detectable[kind];
            *counts += unseen * self.scales[kind] * Lanes::splat(self.rates[kind]);
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_of_chi2_is_a_twentieth_at_its_tabled_points() {
        for (dof, point) in [
            (1, 3.841459),
            (2, 5.991465),
            (5, 11.070498),
            (10, 18.307038),
        ] {
            assert!((chi2_tail(point, dof) - 0.05).abs() < 1e-6);
        }
    }
}
