//! Weighs a model and all its additions at once, on every rung of the ladder.

use rand::RngExt;

use super::tilts::{mix, size_tilts, tilts, tilts_of_one};
use crate::random::Stream;
use crate::simd::{LANES, Lanes, Padded, Simd};
use crate::subsets::{Factor, Gram};

/// The distribution that a chain samples.
#[derive(Clone, Copy)]
pub(super) struct Target {
    /// Of the noise.
    pub variance: f64,
    /// The side of the estimate: 1 or -1.
    pub sign: f64,
    /// What each rung's multiplier counts for.
    pub mixture: Lanes,
}

/// The posterior of the effect in one model.
#[derive(Clone, Copy, Default)]
pub(super) struct Normal {
    pub mean: f64,
    pub variance: f64,
}

impl Target {
    #[inline(always)]
    pub fn tilts(&self, simd: impl Simd, effect: Normal, size: usize) -> Lanes {
        tilts_of_one(simd, self.sign * effect.mean / effect.variance.sqrt()) * size_tilts(size)
    }
}

/// A base model and its additions. The weights share an unknown factor.
#[derive(Default)]
pub(super) struct Neighbourhood {
    /// The total weight on each rung, over that in the target.
    pub totals: Lanes,
    /// The base's own effect, its posterior weight in the same unit, and its share of the target.
    pub own: Normal,
    pub own_weight: f64,
    pub own_share: f64,
    /// The additions' weights in the target, their sum down each lane, and their effects.
    weights: Padded,
    lane_sums: Lanes,
    means: Padded,
    variances: Padded,
}

/// Space that the weighing reuses.
pub(super) struct Workspace {
    loadings: Padded,
    log_likelihoods: Padded,
}

impl Workspace {
    pub fn new(columns: usize) -> Self {
        Workspace {
            loadings: Padded::zeros(columns),
            log_likelihoods: Padded::zeros(columns),
        }
    }
}

impl Neighbourhood {
    /// The factor's first member is the score. `odds` is what any addition multiplies the base's
    /// weight by, and `entries` the same for each column, with 0 for those that cannot enter.
    #[inline(always)]
    pub fn weigh(
        &mut self,
        simd: impl Simd,
        factor: &Factor<impl Gram>,
        (odds, entries): (f64, &Padded),
        target: &Target,
        space: &mut Workspace,
    ) {
        if self.weights.len() != entries.len() {
            [self.weights, self.means, self.variances] =
                [(); 3].map(|()| Padded::zeros(entries.len()));
        }
        self.own = Normal {
            mean: factor.coefficients()[0],
            variance: target.variance * factor.loadings(factor.members()[0], &mut space.loadings),
        };
        let count = entries.lanes().len();
        let weights = &mut self.weights.lanes_mut()[..count];
        let means = &mut self.means.lanes_mut()[..count];
        let variances = &mut self.variances.lanes_mut()[..count];
        let logs = &mut space.log_likelihoods.lanes_mut()[..count];
        // The loadings give way to the z-scores.
        let loadings = &mut space.loadings.lanes_mut()[..count];
        let (pivots, residuals) = (
            &factor.variance().lanes()[..count],
            &factor.residual().lanes()[..count],
        );
        let least_pivot = Lanes::splat(factor.regression().precision[0].max(1e-6));
        let (noise, mut largest) = (Lanes::splat(target.variance), Lanes::ZERO);
        for (at, entry) in entries.lanes().iter().enumerate() {
            let root = pivots[at].max(least_pivot).inverse_sqrt(simd);
            let (step, loading) = (residuals[at] * root, loadings[at] * root);
            weights[at] = *entry * root * Lanes::splat(odds);
            let log = step * step * Lanes::splat(0.5 / target.variance);
            let weight = weights[at];
            logs[at] = Lanes::from_fn(|i| if weight.0[i] > 0.0 { log.0[i] } else { 0.0 });
            largest = largest.max(logs[at]);
            means[at] = loading.mul_add(simd, -step, Lanes::splat(self.own.mean));
            variances[at] =
                (loading * noise).mul_add(simd, loading, Lanes::splat(self.own.variance));
        }
        let largest = largest.0.into_iter().fold(0.0, f64::max);
        // Short loops let the processor overlap their long chains of dependent steps.
        for at in 0..count {
            loadings[at] = means[at] * Lanes::splat(target.sign) * variances[at].inverse_sqrt(simd);
        }
        for at in 0..count {
            weights[at] *= (logs[at] - Lanes::splat(largest)).exp(simd);
        }
        let size = factor.chosen().len();
        let of_size = size_tilts(size + 1);
        let mixture = target.mixture * of_size;
        let (mut sums, mut lane_sums) = ([Lanes::ZERO; LANES], Lanes::ZERO);
        for (weight, &z) in weights.iter_mut().zip(loadings.iter()) {
            let tilts = tilts(simd, z);
            for (sum, tilt) in sums.iter_mut().zip(&tilts) {
                *sum = weight.mul_add(simd, *tilt, *sum);
            }
            *weight *= mix(simd, &tilts, &mixture);
            lane_sums += *weight;
        }
        let own = target.tilts(simd, self.own, size) * Lanes::splat((-largest).exp());
        let own_mixed = (own * target.mixture).sum();
        let total = own_mixed + lane_sums.sum();
        self.lane_sums = lane_sums;
        self.totals =
            (own + of_size * Lanes::from_fn(|rung| sums[rung].sum())) / Lanes::splat(total);
        (self.own_weight, self.own_share) = (own.0[0] / total, own_mixed / total);
    }

    /// An addition, by its weight in the target. `None` if none has any.
    pub fn draw(&self, random: &mut Stream) -> Option<(usize, Normal)> {
        let mut left = random.random::<f64>() * self.lane_sums.sum();
        let lane = pick(self.lane_sums.0.into_iter(), &mut left)?;
        let down_lane = self.weights.lanes().iter().map(|weights| weights.0[lane]);
        let column = LANES * pick(down_lane, &mut left)? + lane;
        Some((
            column,
            Normal {
                mean: self.means[column],
                variance: self.variances[column],
            },
        ))
    }
}

/// The weight in which a running total reaches `left`, which becomes what lies within it.
pub(super) fn pick(weights: impl Iterator<Item = f64>, left: &mut f64) -> Option<usize> {
    let mut last = None;
    for (at, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
        last = Some(at);
        if *left < weight {
            break;
        }
        *left -= weight;
    }
    last
}
