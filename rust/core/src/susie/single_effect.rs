//! The regression in which exactly one variant has an effect.

use super::Settings;
use crate::simd::{Lanes, Padded, Simd};

const MAX_STEPS: usize = 50;
const STEP_TOLERANCE: f64 = 1e-6;

#[derive(Clone)]
pub struct SingleEffect {
    /// In z-scores. At 0 there is no effect, and the other fields mean nothing.
    pub prior_variance: f64,
    /// Of the effect, wherever it is.
    pub log_bf: f64,
    pub log_bfs: Padded,
    /// The probability that each variant is the one.
    pub alpha: Padded,
    /// Each variant's posterior mean effect.
    pub mean: Padded,
    pub(super) mean_square: f64,
    /// Of the posterior from the prior.
    pub(super) divergence: f64,
    /// Prior variance over prior variance and noise: where the next search starts.
    shrinkage: f64,
}

/// Of ½z² over the positions, at one shrinkage.
struct Moments {
    log_bf: f64,
    mean: f64,
    variance: f64,
    total: f64,
}

impl SingleEffect {
    pub(super) fn none(variants: usize) -> Self {
        SingleEffect {
            prior_variance: 0.0,
            log_bf: 0.0,
            log_bfs: Padded::zeros(variants),
            alpha: Padded::zeros(variants),
            mean: Padded::zeros(variants),
            mean_square: 0.0,
            divergence: 0.0,
            shrinkage: 0.0,
        }
    }

    #[inline(always)]
    pub(super) fn refit(
        &mut self,
        simd: impl Simd,
        residual: &Padded,
        noise: f64,
        log_prior: &Padded,
        settings: Settings,
    ) {
        // `log_bfs` holds ½z² until the shrinkage is known, and 0 for a variant that is ruled out.
        let mut top = Lanes::ZERO;
        let inputs = residual.lanes().iter().zip(log_prior.lanes());
        for (half, (&z, prior)) in self.log_bfs.lanes_mut().iter_mut().zip(inputs) {
            let square = z * z * Lanes::splat(0.5 / noise);
            *half = Lanes::from_fn(|i| {
                if prior.0[i] > f64::MIN {
                    square.0[i]
                } else {
                    0.0
                }
            });
            top = top.max(*half);
        }
        let top = top.0.into_iter().fold(0.0, f64::max);
        if let (Some(probes), None, 0.0) =
            (settings.probes, settings.prior_variance, self.shrinkage)
        {
            let [low, high] = probes.map(|variance| variance / (variance + noise));
            if self.weigh(simd, high, top, log_prior).log_bf < 0.0
                && self.weigh(simd, 0.0, top, log_prior).mean < 0.5
                && self.weigh(simd, low, top, log_prior).log_bf < 0.0
            {
                return;
            }
        }
        let (shrinkage, moments) = match settings.prior_variance {
            Some(variance) => {
                let shrinkage = variance / (variance + noise);
                (shrinkage, self.weigh(simd, shrinkage, top, log_prior))
            }
            None => self.maximise(simd, top, log_prior),
        };
        if settings.prior_variance.is_none() && moments.log_bf <= 0.0 {
            (self.prior_variance, self.shrinkage, self.log_bf) = (0.0, 0.0, 0.0);
            return;
        }
        let base = Lanes::splat(0.5 * (-shrinkage).ln_1p());
        for (at, &z) in residual.lanes().iter().enumerate() {
            let alpha = self.alpha.lanes()[at] * Lanes::splat(moments.total.recip());
            self.alpha.lanes_mut()[at] = alpha;
            self.mean.lanes_mut()[at] = alpha * z * Lanes::splat(shrinkage);
            let log_bf = &mut self.log_bfs.lanes_mut()[at];
            *log_bf = log_bf.mul_add(simd, Lanes::splat(shrinkage), base);
        }
        let spread = shrinkage * (1.0 + 2.0 * shrinkage * moments.mean);
        self.mean_square = noise * spread;
        self.divergence = 2.0 * shrinkage * moments.mean - 0.5 * spread - moments.log_bf;
        self.prior_variance = noise * shrinkage / (1.0 - shrinkage);
        (self.shrinkage, self.log_bf) = (shrinkage, moments.log_bf);
    }

    /// Newton's method on the condition for a maximum, that the shrinkage is 1 - 1/E[z²].
    #[inline(always)]
    fn maximise(&mut self, simd: impl Simd, top: f64, log_prior: &Padded) -> (f64, Moments) {
        let highest = (1.0 - 0.5 / top).max(0.0);
        let mut shrinkage = match self.shrinkage > 0.0 {
            true => self.shrinkage.min(highest),
            false => highest,
        };
        let mut steps = 0;
        loop {
            let moments = self.weigh(simd, shrinkage, top, log_prior);
            let gap = 1.0 - 0.5 / moments.mean - shrinkage;
            let slope = 0.5 * moments.variance / (moments.mean * moments.mean);
            let step = gap / (1.0 - slope).max(0.1);
            let next = (shrinkage + step.clamp(-0.2, 0.2)).max(0.0).min(highest);
            steps += 1;
            if (next - shrinkage).abs() < STEP_TOLERANCE * (1.0 - shrinkage) || steps == MAX_STEPS {
                let log_bf = if shrinkage > 0.0 { moments.log_bf } else { 0.0 };
                return (shrinkage, Moments { log_bf, ..moments });
            }
            shrinkage = next;
        }
    }

    /// Leaves the positions' weights in `alpha`.
    #[inline(always)]
    fn weigh(&mut self, simd: impl Simd, shrinkage: f64, top: f64, log_prior: &Padded) -> Moments {
        let [mut total, mut first, mut second] = [Lanes::ZERO; 3];
        let inputs = self.log_bfs.lanes().iter().zip(log_prior.lanes());
        for (weight, (&half, &prior)) in self.alpha.lanes_mut().iter_mut().zip(inputs) {
            let below = half - Lanes::splat(top);
            *weight = below
                .mul_add(simd, Lanes::splat(shrinkage), prior)
                .exp(simd);
            total += *weight;
            first += *weight * below;
            second = (*weight * below).mul_add(simd, below, second);
        }
        let [total, first, second] = std::hint::black_box([total, first, second]).map(Lanes::sum);
        Moments {
            log_bf: 0.5 * (-shrinkage).ln_1p() + shrinkage * top + total.ln(),
            mean: top + first / total,
            variance: second / total - (first / total).powi(2),
            total,
        }
    }
}
