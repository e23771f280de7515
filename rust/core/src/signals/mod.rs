//! A trait's signals: causal variants whose positions are uncertain, with their sizes and errors.

mod effects;
mod finder;
mod misfit;

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

pub use effects::{Effects, fill_sizes};
pub use finder::{Finder, LD_CAUTION, LD_REACH, Lead, MARGIN, Trait};

pub use misfit::misfit;

use crate::Result;
use crate::ld::View;
use crate::special::log_sum_exp;

/// Of one exposure.
pub const MAX_SIGNALS: usize = 10;
/// A signal keeps its likeliest variants: so many at most, and so many however unlikely they are, in
/// case another study lacks the others.
const MAX_CANDIDATES: usize = 256;
const MIN_CANDIDATES: usize = 8;
const LOG_NEGLIGIBLE: f64 = -12.0;
/// A variant less correlated with the lead would be another signal.
const MIN_CANDIDATE_R: f64 = 0.5;
/// Imputation blurs each variant by a share of its signal, however large the study. So even the
/// strongest signal prefers its lead to a proxy at r² = 0.98 by only five units of log likelihood.
const IMPUTATION_NOISE: f64 = 0.002;
/// The prior SD, in z-scores, by which a weak signal's existence is judged.
const SIGNAL_SCALE: f64 = 5.0;
/// One signal is expected in a window. One with fewer variants is an extract from one of this many.
const MIN_WINDOW: usize = 500;
const MIN_EXISTENCE: f64 = 0.25;
/// The best typed proxy of a common variant that imputation has missed has at least this r², and
/// its other tags are linked to that one by this |r|.
const MIN_TAGGED_R2: f64 = 0.7;
const MIN_TAG_R: f64 = 0.2;
/// So many z-scores are kept, to estimate how many people another study shares.
const KEPT_RESIDUALS: usize = 400;

/// One place for a signal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// As the caller numbers it.
    pub variant: u32,
    pub probability: f32,
    /// The effect per allele at a z-score of 1, with the sign of the signal's effect there. It is
    /// infinite if only that sign is known.
    pub scale: f32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signal {
    /// The likeliest first.
    pub candidates: Vec<Candidate>,
    /// The size of its joint effect as a z-score, and the variance of that.
    pub size: f64,
    pub variance: f64,
    /// The probability that it is no chance.
    pub existence: f64,
    /// Whether it is one of several that may all stem from one variant, which the data lack.
    pub is_tag: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Signals {
    /// The strongest first.
    pub signals: Vec<Signal>,
    /// Between the alleles that raise the trait, as a square matrix.
    pub correlations: Vec<f64>,
    /// The share of the trait's variance that they explain.
    pub explained: f64,
    /// Some of the z-scores that they leave, and how many of those are independent.
    pub residuals: Vec<(u32, f32)>,
    pub independent: f64,
}

/// A lead given the others.
pub struct Located {
    /// Each variant with its log likelihood less the best one's, and the sign of its effect.
    pub places: Vec<(usize, f64, f64)>,
    /// The precision of its effect.
    pub information: f64,
}

impl Finder<'_> {
    pub fn locate(&self, lead: &Lead) -> Located {
        let given = self.given(lead.span.clone(), Some(lead.variant));
        let at = lead.variant - given.start;
        let own = given.own[at].max(crate::ld::MIN_OWN_SHARE);
        let noise = 1.0 + given.added[at] / own;
        let (best, least) = (given.left[at].powi(2) / own, 0.25 * given.evidence(at));
        let blur = 2.0 * (noise + IMPUTATION_NOISE * best);
        let is_near = |&other: &usize| {
            other == at
                || lead.r(given.start + other).abs() > MIN_CANDIDATE_R
                    && given.evidence(other) > least
        };
        let place = |other: usize| {
            let fit = if other == at { best } else { given.fit(other) };
            (
                given.start + other,
                ((fit - best) / blur).min(0.0),
                given.left[other].signum(),
            )
        };
        let mut places: Vec<_> = (0..given.left.len()).filter(is_near).map(place).collect();
        let is_other = |place: &(usize, f64, f64)| place.0 != lead.variant;
        places.sort_by(|a, b| b.1.total_cmp(&a.1).then(is_other(a).cmp(&is_other(b))));
        let likely = places.partition_point(|place| place.1 > LOG_NEGLIGIBLE);
        places.truncate(likely.clamp(MIN_CANDIDATES, MAX_CANDIDATES));
        Located {
            places,
            information: own / noise,
        }
    }
}

impl Signals {
    /// Of a trait that has effects at some `variants` of the LD. The LD's variants lie at
    /// `positions`, and the signals know them by their `names`.
    pub fn find(
        ld: &View,
        positions: &[i64],
        names: &[u32],
        variants: &[usize],
        given: Effects,
        min_z: f64,
    ) -> Result<Self> {
        let mut z = Vec::new();
        given.scores(&mut z);
        if !z.iter().any(|z| z.abs() >= min_z) {
            return Ok(Signals::default());
        }
        let (ld, name) = (ld.take(variants), |at: usize| names[variants[at]]);
        let positions: Vec<i64> = variants.iter().map(|&at| positions[at]).collect();
        let effects = Trait {
            z: &z,
            sizes: given.sizes,
            positions: &positions,
        };
        let finder = Finder::run(&ld, effects, min_z, MAX_SIGNALS)?;
        let window = effects.z.len().max(MIN_WINDOW) as f64;
        let signal = |lead: &Lead| {
            let Located {
                places,
                information,
            } = finder.locate(lead);
            let total = log_sum_exp(places.iter().map(|place| place.1));
            let candidate = |&(at, log, sign): &(usize, f64, f64)| Candidate {
                variant: name(at),
                probability: (log - total).exp().max(1e-30) as f32,
                scale: (sign * given.unit(at)) as f32,
            };
            let shrinkage = SIGNAL_SCALE.powi(2) / (1.0 + SIGNAL_SCALE.powi(2));
            let log_bf =
                0.5 * (shrinkage * lead.effect.powi(2) * information + (1.0 - shrinkage).ln());
            Signal {
                candidates: places.iter().map(candidate).collect(),
                size: lead.effect.abs(),
                variance: information.recip(),
                existence: 1.0 / (1.0 + window * (-log_bf - total).exp()),
                is_tag: false,
            }
        };
        let mut found: Vec<(&Lead, Signal)> = finder
            .leads
            .iter()
            .map(|lead| (lead, signal(lead)))
            .collect();
        found.retain(|one| one.1.existence >= MIN_EXISTENCE);
        found.sort_by(|a, b| b.1.chi2().total_cmp(&a.1.chi2()));
        found.truncate(MAX_SIGNALS);
        let (leads, signals): (Vec<&Lead>, Vec<Signal>) = found.into_iter().unzip();
        let Some(first) = leads.first() else {
            return Ok(Signals::default());
        };
        let r = DMatrix::from_fn(leads.len(), leads.len(), |a, b| {
            leads[a.min(b)].r_with(leads[a.max(b)]) * (leads[a].effect * leads[b].effect).signum()
        });
        let step = effects.z.len().div_ceil(KEPT_RESIDUALS);
        let kept = (0..effects.z.len())
            .step_by(step)
            .filter(|&at| !effects.z[at].is_nan());
        let left = finder.residuals();
        let residuals: Vec<_> = kept.map(|at| (name(at), left[at] as f32)).collect();
        let ld_score = first
            .span
            .clone()
            .map(|at| first.r(at).powi(2))
            .filter(|&r2| r2 > 0.05)
            .sum::<f64>();
        let share =
            |lead: &&Lead| lead.effect * effects.z[lead.variant] / effects.sizes[lead.variant];
        Ok(Signals {
            explained: leads.iter().map(share).sum(),
            independent: residuals.len() as f64 / (1.0 + (ld_score - 1.0) / step as f64),
            residuals,
            ..Signals::of(signals, r)
        })
    }

    /// From signals in order of strength, and their correlations.
    pub fn of(mut signals: Vec<Signal>, r: DMatrix<f64>) -> Self {
        let sizes = DVector::from_iterator(signals.len(), signals.iter().map(|one| one.size));
        for (signal, is_tag) in signals.iter_mut().zip(tags(&r, &sizes)) {
            signal.is_tag = is_tag;
        }
        Signals {
            signals,
            correlations: r.data.into(),
            ..Signals::default()
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        crate::stored::to_bytes(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let read: Signals = crate::stored::from_bytes(bytes)?;
        let is_whole = read.correlations.len() == read.signals.len().pow(2);
        crate::error::require(is_whole, || "Stored signals are damaged.".into())?;
        Ok(read)
    }
}

impl Signal {
    pub fn chi2(&self) -> f64 {
        self.size.powi(2) / self.variance
    }
}

/// The strongest signal, and those in LD with it that add little to what it explains.
fn tags(r: &DMatrix<f64>, sizes: &DVector<f64>) -> Vec<bool> {
    if sizes.len() < 2 {
        return vec![false; sizes.len()];
    }
    let main = (r * sizes).component_mul(sizes).imax();
    let mut together = sizes.map_with_location(|at, _, size| size * f64::from(at == main));
    for _ in 1..sizes.len() {
        for at in 0..sizes.len() {
            let is_linked =
                |other: usize| together[other] > 0.0 && r[(at, other)].abs() > MIN_TAG_R;
            let mut extended = together.clone();
            extended[at] = sizes[at];
            let seen = r * &extended;
            if seen[main].powi(2) > MIN_TAGGED_R2 * seen.dot(&extended)
                && (0..sizes.len()).any(is_linked)
            {
                together = extended;
            }
        }
    }
    let are_several = together.iter().filter(|&&size| size > 0.0).count() > 1;
    together
        .iter()
        .map(|&size| are_several && size > 0.0)
        .collect()
}
