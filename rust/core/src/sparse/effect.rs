//! The posterior of the effect: a mixture of normal distributions, one for each model.

use super::neighbourhood::Normal;
use super::tilts::normal_tail;
use super::trace::Component;
use crate::dispatch;
use crate::simd::{LANES, Lanes, Path};
use crate::special::log_normal_tail;

/// The quantiles come from this many equally weighted models, evenly spread by their means.
const KEPT: usize = 200;

pub(super) struct Effect {
    /// Their means and variances.
    models: Vec<[Lanes; 2]>,
    path: Path,
    /// The variance of the instruments' relative error, which multiplies the effect.
    relative_variance: f64,
    pub mean: f64,
    pub sd: f64,
}

impl Effect {
    pub fn new(components: &[Component], relative_variance: f64, path: Path) -> Self {
        let total: f64 = components.iter().map(|component| component.weight).sum();
        let average = |of: &dyn Fn(Normal) -> f64| {
            components
                .iter()
                .map(|component| component.weight / total * of(component.effect))
                .sum::<f64>()
        };
        let mean = average(&|effect| effect.mean);
        let variance = average(&|effect| effect.variance + (effect.mean - mean).powi(2));
        // A copy of the score adds variance alone, and rounding must not decide its place.
        let key = |of: &Component| of.effect.mean + 1e-3 * of.effect.variance.sqrt();
        let mut components: Vec<_> = components.iter().map(|of| (key(of), of)).collect();
        components.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut models, mut reached) = (Vec::with_capacity(KEPT), 0.0);
        for (_, component) in components {
            reached += component.weight / total * KEPT as f64;
            models.resize(reached.round() as usize, component.effect);
        }
        let in_lanes = |models: &[Normal]| {
            [
                Lanes::from_fn(|i| models[i].mean),
                Lanes::from_fn(|i| models[i].variance),
            ]
        };
        Effect {
            models: models.chunks_exact(LANES).map(in_lanes).collect(),
            path,
            relative_variance,
            mean,
            sd: (variance + mean * mean * relative_variance).sqrt(),
        }
    }

    /// `negative` is the probability of an effect below 0. It is known far better than these models
    /// tell it, so each side is scaled to agree, and an interval then holds 0 just if p is large.
    pub fn quantile(&self, probability: f64, negative: f64) -> f64 {
        let (side, share) = if probability < negative {
            (-1.0, probability / negative)
        } else {
            (1.0, (1.0 - probability) / (1.0 - negative))
        };
        let wanted = share * self.beyond(side, 0.0);
        // Instruments that may have no effect at all leave the interval without an end.
        if self.relative_variance > 0.01
            && wanted.ln() < log_normal_tail(self.relative_variance.sqrt().recip())
        {
            return side * f64::INFINITY;
        }
        let (mut low, mut high) = (0.0, self.mean.abs() + 4.0 * self.sd);
        while self.beyond(side, high) > wanted && high < 1e100 {
            (low, high) = (high, 2.0 * high);
        }
        while high - low > 0.02 * self.sd.max(1e-6 * high) {
            let middle = 0.5 * (low + high);
            *(if self.beyond(side, middle) > wanted {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        let (at_low, at_high) = (self.beyond(side, low), self.beyond(side, high));
        let part = if at_low > at_high {
            (at_low - wanted) / (at_low - at_high)
        } else {
            0.5
        };
        side * (low + part * (high - low))
    }

    /// The probability of an effect past `distance` on one side. As in Fieller's interval, the
    /// instruments' error counts in proportion to the value that is tried.
    fn beyond(&self, side: f64, distance: f64) -> f64 {
        let error = Lanes::splat(distance * distance * self.relative_variance);
        let mut total = Lanes::ZERO;
        dispatch!(self.path, |simd| for &[mean, variance] in &self.models {
            let gap = Lanes::splat(distance) - Lanes::splat(side) * mean;
            total += normal_tail(simd, gap * (variance + error).inverse_sqrt(simd));
        });
        total.sum() / KEPT as f64
    }
}
