//! Credible sets and their purity.

use super::{Settings, SingleEffect};
use crate::ld::Ld;

/// A larger set's purity is that of so many of its variants, evenly spaced by probability.
const MAX_FOR_PURITY: usize = 100;

pub struct CredibleSet {
    pub effect: usize,
    /// The most probable first.
    pub variants: Vec<usize>,
    pub coverage: f64,
    /// The least |r| between two of its variants.
    pub purity: f64,
}

/// The sets that are pure enough, each once.
pub(super) fn credible_sets(
    ld: &impl Ld,
    effects: &[SingleEffect],
    settings: Settings,
) -> Vec<CredibleSet> {
    let mut sets: Vec<CredibleSet> = Vec::new();
    for (effect, found) in effects.iter().enumerate() {
        if found.prior_variance == 0.0 {
            continue;
        }
        let alpha = &found.alpha;
        // Variants below this hold less together than the set may leave out.
        let least = (1.0 - settings.coverage) / alpha.len() as f64;
        let mut variants: Vec<usize> = (0..alpha.len()).filter(|&j| alpha[j] > least).collect();
        variants.sort_unstable_by_key(|&j| (std::cmp::Reverse(alpha[j].to_bits()), j));
        let (mut size, mut coverage) = (0, 0.0);
        while size < variants.len() && coverage < settings.coverage {
            coverage += alpha[variants[size]];
            size += 1;
        }
        variants.truncate(size);
        let repeats = |set: &CredibleSet| {
            set.variants.len() == size && variants.iter().all(|j| set.variants.contains(j))
        };
        let purity = purity(ld, &variants, settings.min_purity);
        if purity >= settings.min_purity && !sets.iter().any(repeats) {
            sets.push(CredibleSet {
                effect,
                variants,
                coverage,
                purity,
            });
        }
    }
    sets
}

/// Stops at the first value below `enough`.
fn purity(ld: &impl Ld, variants: &[usize], enough: f64) -> f64 {
    let step = variants.len().div_ceil(MAX_FOR_PURITY).max(1);
    let members: Vec<usize> = variants.iter().copied().step_by(step).collect();
    let mut purity = 1.0f64;
    for (at, &variant) in members.iter().enumerate() {
        let row = ld.correlations(variant, &members[at + 1..]);
        purity = row.iter().fold(purity, |least, r| least.min(r.abs()));
        if purity < enough {
            break;
        }
    }
    purity
}
