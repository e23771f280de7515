//! The odds of one more causal variant beside some others, and where it would lie.

use super::Settings;
use crate::dispatch;
use crate::ld::{Conditional, Conditioner, Ld, MIN_OWN_SHARE, highest};
use crate::simd::{Lanes, Padded, Path};

/// Members of a configuration that correlate above this are one signal.
const COPY_R: f64 = 0.995;

pub(super) struct Additions {
    /// The log odds that there is a further causal variant.
    pub log_odds: f64,
    /// Each variant's probability of being that one.
    pub shares: Padded,
    /// Whether the error of LD outweighs each variant's own noise.
    pub is_blurred: Vec<bool>,
}

impl Additions {
    pub fn to(
        others: &[usize],
        conditioner: &mut Conditioner<impl Ld>,
        settings: &Settings,
        path: Path,
    ) -> Self {
        let given = conditioner.given(others);
        let is_exact = conditioner.study().people() == 0.0;
        let min_share = if is_exact { 0.0 } else { MIN_OWN_SHARE };
        let weigh = |variance| bayes_factors(&given, variance, others, min_share, settings, path);
        let (mut log_sum, shares) = weigh(&given.variance);
        if given.null_variance != given.variance {
            log_sum = weigh(&given.null_variance).0;
        }
        let log_odds = log_sum + settings.log_odds;
        let variances = std::iter::zip(&given.null_variance, &given.unexplained);
        let is_blurred = variances.map(|(null, own)| *null > 2.0 * own).collect();
        Additions {
            log_odds,
            shares,
            is_blurred,
        }
    }

    pub fn log_odds_of(&self, variant: usize) -> f64 {
        self.log_odds + self.shares[variant].ln()
    }
}

/// The log of the sum of the Bayes factors of all variants but `others`, and each one's share.
fn bayes_factors(
    given: &Conditional,
    variance: &[f64],
    others: &[usize],
    min_share: f64,
    settings: &Settings,
    path: Path,
) -> (f64, Padded) {
    let count = variance.len();
    let (mut weights, mut remaining) = (Padded::zeros(count), Padded::zeros(count));
    let total = dispatch!(path, |simd| {
        let inputs = given.left.iter().zip(&given.unexplained).zip(variance);
        let outputs = weights.iter_mut().zip(remaining.iter_mut());
        for ((exponent, remaining), ((left, share), variance)) in outputs.zip(inputs) {
            let signal = settings.prior_variance * share * share;
            let scale = 1.0 / (variance * (variance + signal));
            let scale = if *share < min_share { 0.0 } else { scale };
            *remaining = variance * variance * scale;
            *exponent = 0.5 * left * left * signal * scale;
        }
        others.iter().for_each(|&other| remaining[other] = 0.0);
        let largest = weights.lanes().iter().fold(Lanes::ZERO, |a, &b| a.max(b));
        let largest = largest.0.into_iter().fold(0.0, f64::max);
        let mut sum = Lanes::ZERO;
        for (weight, remaining) in weights.lanes_mut().iter_mut().zip(remaining.lanes()) {
            *weight = (*weight - Lanes::splat(largest)).exp(simd) * remaining.sqrt();
            sum += *weight;
        }
        let sum = sum.sum();
        let scale = Lanes::splat(if sum > 0.0 { sum.recip() } else { 0.0 });
        for weight in weights.lanes_mut() {
            *weight *= scale;
        }
        largest + sum.ln()
    });
    (total, weights)
}

/// Adds the best variant while some addition is more likely than none. A signal that many variants
/// share can be likely, and yet be absent from the best configuration. Gives the next additions.
pub(super) fn add_likely_signals(
    members: &mut Vec<usize>,
    conditioner: &mut Conditioner<impl Ld>,
    settings: &Settings,
    path: Path,
) -> Additions {
    loop {
        let next = Additions::to(members, conditioner, settings, path);
        // Copies of a member are likely additions too, but by their prior alone.
        let least = (settings.log_odds - next.log_odds).exp();
        let supported: f64 = next.shares.iter().filter(|&&share| share > least).sum();
        let is_likely = next.log_odds + supported.ln() >= 0.0;
        if !is_likely || members.len() >= settings.max_causal {
            return next;
        }
        members.push(highest(&next.shares).0);
    }
}

/// Each member of a configuration is a signal. A variant belongs to the one whose place it takes
/// best, unless it does better still as an addition.
pub(super) fn signals(
    mut members: Vec<usize>,
    conditioner: &mut Conditioner<impl Ld>,
    settings: &Settings,
    path: Path,
) -> Vec<Option<usize>> {
    let next = add_likely_signals(&mut members, conditioner, settings, path);
    let mut best: Vec<f64> = (0..next.shares.len())
        .map(|at| next.log_odds_of(at))
        .collect();
    let mut signals = vec![None; best.len()];
    for &member in &members {
        let r = conditioner
            .study()
            .reference()
            .correlations(member, &members);
        let signal = r.iter().position(|r| r.abs() > COPY_R);
        let others: Vec<usize> = members.iter().copied().filter(|&at| at != member).collect();
        let shares = Additions::to(&others, conditioner, settings, path).shares;
        let own = shares[member].max(f64::MIN_POSITIVE);
        for (variant, share) in shares.iter().enumerate() {
            let score = (share / own).ln();
            if score > best[variant] {
                (best[variant], signals[variant]) = (score, signal);
            }
        }
    }
    signals
}
