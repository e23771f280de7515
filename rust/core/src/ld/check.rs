//! Does LD fit a trait's summary statistics?
//!
//! As a whole: strongly associated variants must agree with their close partners in LD. One by one:
//! a variant that the region's other signals leave unexplained is causal or mismatched. A causal one
//! can depart from what its partners predict, but not to the mirror image, nor far from a
//! near-perfect proxy. Few rows of LD are read, and nothing is inverted without a ridge, so singular
//! LD and small references are fine.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::signals::{MIN_Z, RIDGE, select_together};
use super::{Ld, Source, View, select_signals};
use crate::{Control, Result};

/// Below this, a trait has no signal with which LD could disagree.
pub const MIN_CHECKED_Z: f64 = 5.0;
/// The test of the whole takes this many of the strongest variants, and as many spread over the
/// other strong ones, each with its proxies or else a few close partners.
const SAMPLE: usize = 24;
const MAX_PROXIES: usize = 16;
const CLOSE_PARTNERS: usize = 3;
const CLOSE_R: f64 = 0.8;
const PROXY_R: f64 = 0.95;
/// More faults than a few, and than this share of what was checked, condemn the whole.
const FEW: usize = 3;
const MAX_SHARE: f64 = 0.1;
const MAX_MISMATCHED: usize = 100;
/// A prediction takes the signals and some partners, and allows for LD from at most so many people.
const PARTNERS: usize = 8;
const MIN_R: f64 = 0.3;
const SMALL_REFERENCE: f64 = 400.0;
const MISFIT_SDS: f64 = 6.0;
const MIRROR_TOLERANCE: f64 = 0.25;
/// Genotypes are costly to read, so only the variants this near to one with this |z| are checked.
/// Elsewhere there is too little signal for LD to contradict.
const GENOTYPE_REACH: usize = 64;
const MIN_CENTRE_Z: f64 = 4.0;
/// Traits that read their rows of LD in one pass.
pub const BATCH: usize = 64;

/// One trait's z-scores, with NaN for an absent one, and its sample sizes, with NaN where unknown.
pub struct Checked<'a> {
    pub ld: &'a View<'a>,
    pub z: &'a [f64],
    pub sizes: &'a [f64],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// The variants to drop, or some of those at fault if the whole does not fit.
    pub mismatched: Vec<usize>,
    pub fits: bool,
    pub checked: usize,
    pub wrong_signs: usize,
}

pub const UNCHECKED: Fit = Fit {
    mismatched: Vec::new(),
    fits: true,
    checked: 0,
    wrong_signs: 0,
};

pub fn check(traits: &[Checked], control: &Control) -> Result<Vec<Fit>> {
    let has_signal = |&at: &usize| traits[at].z.iter().any(|z| z.abs() >= MIN_CHECKED_Z);
    let strong: Vec<usize> = (0..traits.len()).filter(has_signal).collect();
    let mut fits = vec![UNCHECKED; traits.len()];
    for batch in strong.chunks(BATCH) {
        let regions: Vec<Region> = batch
            .par_iter()
            .map(|&at| Region::new(&traits[at]))
            .collect();
        let inputs: Vec<_> = regions.iter().map(|one| (&one.ld, &one.z[..])).collect();
        let signals = select_together(&inputs, control)?;
        let judged = regions.into_par_iter().zip(signals);
        let judged = judged.map(|(mut region, signals)| {
            let places = std::mem::take(&mut region.places);
            let mut fit = region.judge(signals.variants, control)?;
            fit.mismatched.iter_mut().for_each(|at| *at = places[*at]);
            Ok(fit)
        });
        for (&at, fit) in batch.iter().zip(judged.collect::<Result<Vec<_>>>()?) {
            fits[at] = fit;
        }
    }
    Ok(fits)
}

/// The variants that are checked.
struct Region<'a> {
    /// Taken as exact, so that every variant that stands out is selected and then judged.
    ld: View<'a>,
    /// For how many people a misfit allows.
    people: f64,
    places: Vec<usize>,
    /// NaN for a variant that has been dropped.
    z: Vec<f64>,
    /// Close partners are sought among this many variants on either side.
    reach: usize,
}

#[derive(Clone, Copy)]
struct Misfit {
    sds: f64,
    variant: usize,
    mirrored: bool,
}

impl<'a> Region<'a> {
    /// A variant with under half of the largest sample is passed over: its z is rightly smaller.
    fn new(one: &Checked<'a>) -> Self {
        let entries = || std::iter::zip(one.z, one.sizes);
        let present = entries().filter(|(z, _)| !z.is_nan());
        let least = 0.5 * present.fold(0.0f64, |most, (_, &size)| most.max(size));
        let is_usable = |&at: &usize| !one.z[at].is_nan() && !one.sizes[at].lt(&least);
        let usable: Vec<usize> = (0..one.z.len()).filter(is_usable).collect();
        let reach = match one.ld.source() {
            Source::Genotypes(_) | Source::Published { .. } => GENOTYPE_REACH,
            Source::Matrix { .. } => usable.len(),
        };
        let (mut places, mut end) = (Vec::new(), 0);
        for centre in (0..usable.len()).filter(|&at| one.z[usable[at]].abs() >= MIN_CENTRE_Z) {
            let start = end.max(centre.saturating_sub(reach));
            end = usable.len().min(centre + reach + 1);
            places.extend(&usable[start..end]);
        }
        Region {
            ld: one.ld.take(&places).with_people(0.0),
            people: match one.ld.people() {
                0.0 => SMALL_REFERENCE,
                people => people.min(SMALL_REFERENCE),
            },
            z: places.iter().map(|&at| one.z[at]).collect(),
            places,
            reach,
        }
    }

    fn judge(mut self, mut signals: Vec<usize>, control: &Control) -> Result<Fit> {
        let is_strong = |&variant: &usize| self.z[variant].abs() >= MIN_Z;
        let strong: Vec<usize> = (0..self.z.len()).filter(is_strong).collect();
        let checked = strong.len();
        let whole = self.check_whole(strong);
        if !whole.fits {
            return Ok(whole);
        }
        let most = ((MAX_SHARE * checked as f64) as usize).clamp(2 * FEW, MAX_MISMATCHED);
        let mut fit = Fit {
            checked,
            ..UNCHECKED
        };
        // A wrong variant makes its partners look wrong too, so only the worst goes at a time.
        while let Some(worst) = self.worst_misfit(&signals) {
            control.check()?;
            self.z[worst.variant] = f64::NAN;
            fit.mismatched.push(worst.variant);
            fit.wrong_signs += usize::from(worst.mirrored);
            if fit.mismatched.len() > most {
                (fit.fits, fit.checked) = (false, checked.max(fit.mismatched.len()));
                break;
            }
            signals = select_signals(&self.ld, &self.z).variants;
        }
        Ok(fit)
    }

    /// Counts the variants that would have to go for the close pairs to agree.
    fn check_whole(&self, mut strong: Vec<usize>) -> Fit {
        strong.sort_by(|&a, &b| self.z[b].abs().total_cmp(&self.z[a].abs()));
        let (first, rest) = strong.split_at(SAMPLE.min(strong.len()));
        let spread = rest.iter().step_by((strong.len() / SAMPLE).max(1));
        // For each pair: whether it clashes, and if so whether by its signs.
        let mut pairs: BTreeMap<[usize; 2], Option<bool>> = BTreeMap::new();
        for &variant in first.iter().chain(spread) {
            let end = self.z.len().min(variant.saturating_add(self.reach) + 1);
            let near: Vec<usize> = (variant.saturating_sub(self.reach)..end).collect();
            let row = self.ld.correlations(variant, &near);
            let close = self.partners(variant, near[0], &row, CLOSE_R, MAX_PROXIES);
            for (rank, &(partner, r)) in close.iter().enumerate() {
                let is_proxy = r.abs() >= PROXY_R;
                if !is_proxy && rank >= CLOSE_PARTNERS {
                    break;
                }
                let (own, expected) = (self.z[partner], r * self.z[variant]);
                let mirrored = mirrors(own, expected, 0.4) && (own - expected).abs() > 5.0;
                let verdict = pairs.entry([variant.min(partner), variant.max(partner)]);
                let verdict = verdict.or_default();
                if mirrored || (is_proxy && far_apart(own, expected)) {
                    *verdict = Some(mirrored);
                }
            }
        }
        let mut members: Vec<usize> = pairs.keys().flatten().copied().collect();
        members.sort_unstable();
        members.dedup();
        let clash = |(&pair, verdict): (&[usize; 2], &Option<bool>)| Some((pair, (*verdict)?));
        let mut clashes: Vec<([usize; 2], bool)> = pairs.iter().filter_map(clash).collect();
        let are_rare = clashes.len() as f64 <= MAX_SHARE * pairs.len() as f64;
        let mut fit = Fit {
            checked: members.len(),
            ..UNCHECKED
        };
        while !are_rare && !clashes.is_empty() {
            let mut counts: BTreeMap<usize, usize> = BTreeMap::new();
            for &member in clashes.iter().flat_map(|clash| &clash.0) {
                *counts.entry(member).or_default() += 1;
            }
            let worst = counts.into_iter().max_by_key(|&(_, count)| count);
            let (variant, _) = worst.expect("a clash has members");
            let own = |clash: &([usize; 2], bool)| clash.0.contains(&variant);
            fit.mismatched.push(variant);
            fit.wrong_signs += usize::from(clashes.iter().any(|clash| own(clash) && clash.1));
            clashes.retain(|clash| !own(clash));
        }
        fit.fits = fit.mismatched.len() <= FEW;
        fit
    }

    fn worst_misfit(&self, signals: &[usize]) -> Option<Misfit> {
        let judge = |variant: usize| self.misfit(variant, signals);
        let by_size = |a: &Misfit, b: &Misfit| a.sds.total_cmp(&b.sds);
        let worst = signals.iter().copied().filter_map(judge).max_by(by_size)?;
        // Of two variants that contradict each other, the one that fits the rest less well is at fault.
        let rivals = self.partners(worst.variant, 0, &self.ld.row(worst.variant), CLOSE_R, 2);
        let rivals = rivals.into_iter().filter_map(|(rival, _)| judge(rival));
        rivals.chain([worst]).max_by(by_size)
    }

    fn misfit(&self, variant: usize, signals: &[usize]) -> Option<Misfit> {
        let (row, own) = (self.ld.row(variant), self.z[variant]);
        let partners = self.partners(variant, 0, &row, MIN_R, PARTNERS);
        let is_proxied = partners.first()?.1.abs() >= PROXY_R;
        let closest = partners.iter().take(CLOSE_PARTNERS);
        let alone: Vec<f64> = closest.map(|&(partner, r)| r * self.z[partner]).collect();
        // Agreement with the closest partners spares the reading of their LD.
        let disagrees = |&each: &f64| own * each < 0.0 || (is_proxied && far_apart(own, each));
        if !alone.iter().any(disagrees) {
            return None;
        }
        let mut given: Vec<usize> = partners.iter().map(|partner| partner.0).collect();
        given.extend(signals.iter().filter(|&&signal| signal != variant));
        given.sort_unstable();
        given.dedup();
        let column = |values: &[f64]| DVector::from_fn(given.len(), |at, _| values[given[at]]);
        let (r, z) = (column(&row), column(&self.z));
        let among = self.ld.among(&given) + DMatrix::identity(r.len(), r.len()) * RIDGE;
        let among = among.lu();
        let (weights, joint) = (among.solve(&r)?, among.solve(&z)?);
        let (expected, known) = (weights.dot(&z), weights.dot(&r));
        let explained = joint.dot(&z).abs();
        let noise = 1.0 + explained / self.people;
        let sds = (own - expected).abs() / (((1.0 - known).max(0.0) + RIDGE) * noise).sqrt();
        // Among a few weakly linked variants, opposite effects are as likely real.
        let informed = known >= CLOSE_R * CLOSE_R || (known >= 0.3 && partners.len() == PARTNERS);
        let mirrored = informed && mirrors(own, expected, MIRROR_TOLERANCE);
        let deserted = is_proxied && far_apart(own, expected) && far_apart(own, alone[0]);
        (sds > MISFIT_SDS && (mirrored || deserted)).then_some(Misfit {
            sds,
            variant,
            mirrored,
        })
    }

    /// The closest usable variants with their r. `row` starts at the variant `start`.
    fn partners(
        &self,
        variant: usize,
        start: usize,
        row: &[f64],
        min_r: f64,
        most: usize,
    ) -> Vec<(usize, f64)> {
        let mut near: Vec<(usize, f64)> = (start..)
            .zip(row.iter().copied())
            .filter(|&(other, r)| r.abs() >= min_r && other != variant && !self.z[other].is_nan())
            .collect();
        let closer = |a: &(usize, f64), b: &(usize, f64)| {
            b.1.abs().total_cmp(&a.1.abs()).then(a.0.cmp(&b.0))
        };
        if near.len() > most {
            near.select_nth_unstable_by(most, closer);
            near.truncate(most);
        }
        near.sort_unstable_by(closer);
        near
    }
}

fn mirrors(z: f64, expected: f64, tolerance: f64) -> bool {
    (z + expected).abs() < tolerance * (z - expected).abs()
}

fn far_apart(z: f64, expected: f64) -> bool {
    (z - expected).abs() > (0.7 * z.abs().max(expected.abs())).max(4.0)
}
