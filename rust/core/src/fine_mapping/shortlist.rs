//! The variants of a large region that are worth sampling. Most can only ever be noise, and each
//! one that a chain visits costs a row of LD.

use super::Settings;
use super::additions::Additions;
use crate::ld::{Conditioner, Ld};
use crate::simd::Path;

/// The best additions to a configuration, and the best replacements for each of its members.
const ADDITIONS: usize = 384;
const REPLACEMENTS: usize = 160;
/// Any addition or replacement with these odds against the configuration is listed too.
const LISTED_ODDS: f64 = 1e-3;
/// A list is too short if it lacks one with these.
const MISSED_ODDS: f64 = 5e-3;

pub(super) struct Shortlist(Vec<bool>);

impl Shortlist {
    pub fn new(variants: usize) -> Self {
        Shortlist(vec![false; variants])
    }

    pub fn variants(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|&at| self.0[at]).collect()
    }

    /// Lists a configuration and its likeliest neighbours. Tells if one had been missed.
    pub fn extend(
        &mut self,
        members: &[usize],
        conditioner: &mut Conditioner<impl Ld>,
        settings: &Settings,
        path: Path,
    ) -> bool {
        let next = Additions::to(members, conditioner, settings, path);
        let mut missed = self.take(&next.shares, (-next.log_odds).exp(), ADDITIONS);
        for &member in members {
            let others: Vec<usize> = members.iter().copied().filter(|&at| at != member).collect();
            let shares = Additions::to(&others, conditioner, settings, path).shares;
            missed |= self.take(&shares, shares[member], REPLACEMENTS);
            self.0[member] = true;
        }
        missed
    }

    /// A variant with the share `own` makes a configuration as likely as the present one.
    fn take(&mut self, shares: &[f64], own: f64, count: usize) -> bool {
        let mut ranked = shares.to_vec();
        let last = count.min(ranked.len()) - 1;
        let (_, cut, _) = ranked.select_nth_unstable_by(last, |a, b| b.total_cmp(a));
        // Variants that tie are in or out together.
        let least = (*cut * (1.0 - 1e-7))
            .min(own * LISTED_ODDS)
            .max(f64::MIN_POSITIVE);
        let mut missed = false;
        for (listed, &share) in self.0.iter_mut().zip(shares) {
            missed |= !*listed && share > own * MISSED_ODDS;
            *listed |= share >= least;
        }
        missed
    }
}

/// The LD of the listed variants.
pub(super) struct Part<'a, L> {
    pub ld: &'a L,
    pub listed: &'a [usize],
}

impl<L: Ld> Ld for Part<'_, L> {
    fn variants(&self) -> usize {
        self.listed.len()
    }

    fn people(&self) -> f64 {
        self.ld.people()
    }

    fn genotype_variance(&self, variant: usize) -> f64 {
        self.ld.genotype_variance(self.listed[variant])
    }

    fn correlations(&self, variant: usize, targets: &[usize]) -> Vec<f64> {
        let targets: Vec<usize> = targets.iter().map(|&target| self.listed[target]).collect();
        self.ld.correlations(self.listed[variant], &targets)
    }
}
