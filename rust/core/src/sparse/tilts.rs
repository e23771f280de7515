//! A ladder of distributions over models, from the posterior to the models that explain the
//! outcome without the exposure.
//!
//! A model of k variants gives the effect a z-score, positive on the side of the estimate. The rungs
//! multiply the posterior by
//!
//! | 0 | 1 | 2 | 3 to 6 | 7 |
//! |---|---|---|---|---|
//! | 1 | 0.3^k | 1 | exp(-t z₊²/2), t = 1/16, 1/8, 1/4, 1/2 | Φ(-z) |
//!
//! so half of p is the last rung's total over the first's. The prior has a spike at the empty model,
//! which a chain would seldom leave or find. So the middle rungs leave it out, and rung 1 leads to it.

use crate::simd::{LANES, Lanes, Simd};

pub(super) const POSTERIOR: usize = 0;
const SMALL: usize = 1;
pub(super) const PLEIOTROPIC: usize = 2;
pub(super) const TAIL: usize = LANES - 1;
/// The share of its time that the chain aims to spend on each rung.
pub(super) const SHARES: Lanes = Lanes([0.12, 0.1, 0.08, 0.05, 0.1, 0.15, 0.2, 0.2]);
/// The tail beyond this is 1e-284, which leaves room to sum such numbers and their reciprocals.
const LARGEST_Z: f64 = 36.0;

/// What each rung multiplies the weight of a model by, for its size.
#[inline(always)]
pub(super) fn size_tilts(size: usize) -> Lanes {
    let mut tilts = Lanes::splat(f64::from(size > 0));
    tilts.0[SMALL] *= 0.3f64.powi(size as i32);
    (tilts.0[POSTERIOR], tilts.0[TAIL]) = (1.0, 1.0);
    tilts
}

/// What each rung multiplies the weights of eight models by, for their z-scores.
#[inline(always)]
pub(super) fn tilts(simd: impl Simd, z: Lanes) -> [Lanes; LANES] {
    let size = -(-z.max(-z)).max(Lanes::splat(-LARGEST_Z));
    let t16 = (size * size * Lanes::splat(-1.0 / 32.0)).exp(simd);
    let beyond = {
        let t4 = (t16 * t16) * (t16 * t16);
        let t2 = t4 * t4;
        t2 * t2 * scaled_tail(simd, size)
    };
    let t16 = Lanes::from_fn(|i| if z.0[i] > 0.0 { t16.0[i] } else { 1.0 });
    let t8 = t16 * t16;
    let t4 = t8 * t8;
    let t2 = t4 * t4;
    let within = Lanes::ONE - beyond;
    let tail = Lanes::from_fn(|i| {
        if z.0[i] > 0.0 {
            beyond.0[i]
        } else {
            within.0[i]
        }
    });
    [Lanes::ONE, Lanes::ONE, Lanes::ONE, t16, t8, t4, t2, tail]
}

/// Φ(-z), as the last rung has it.
#[inline(always)]
pub(super) fn normal_tail(simd: impl Simd, z: Lanes) -> Lanes {
    tilts(simd, z)[TAIL]
}

/// The rungs' multipliers for one model, a lane each.
#[inline(always)]
pub(super) fn tilts_of_one(simd: impl Simd, z: f64) -> Lanes {
    let tilts = tilts(simd, Lanes::splat(z));
    Lanes::from_fn(|rung| tilts[rung].0[0])
}

/// What a mixture of the rungs multiplies the weights of eight models by.
#[inline(always)]
pub(super) fn mix(simd: impl Simd, tilts: &[Lanes; LANES], mixture: &Lanes) -> Lanes {
    let mut halves = [Lanes::ZERO; 2];
    for (rung, tilt) in tilts.iter().enumerate() {
        halves[rung % 2] = tilt.mul_add(simd, Lanes::splat(mixture.0[rung]), halves[rung % 2]);
    }
    halves[0] + halves[1]
}

/// Φ(-z) exp(z²/2) for z from 0 to 36, to one part in 20,000: a rational function fitted by minimax.
#[inline(always)]
fn scaled_tail(simd: impl Simd, z: Lanes) -> Lanes {
    let constant = Lanes::splat;
    let top = (z + constant(4.290_296)).mul_add(simd, z, constant(7.373_201));
    let bottom = z
        .mul_add(simd, constant(2.505_661), constant(10.798_796))
        .mul_add(simd, z, constant(20.359_645))
        .mul_add(simd, z, constant(14.746_402));
    top / bottom
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::special::log_normal_tail;
    use crate::{dispatch, simd::Path};

    #[test]
    fn the_last_rung_is_the_normal_tail() {
        for path in Path::available() {
            for z in (-400..3600).map(|step| f64::from(step) / 100.0) {
                let tail = dispatch!(path, |simd| tilts_of_one(simd, z)).0[TAIL];
                assert!((tail.ln() - log_normal_tail(z)).abs() < 5e-5, "{z}");
            }
        }
    }
}
