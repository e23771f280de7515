//! From one outcome's z-scores in a stretch to a [`Region`].

use std::ops::Range;

use rayon::prelude::*;

use super::exposures::{Exposures, GeneExposures, Prepared, Qtl};
use super::region::{MeasuredGene, OutcomeSignal, Pair, Place, Region, Shared};
use crate::Result;
use crate::error::require;
use crate::ld::View;
use crate::signals::{Candidate, Effects, Finder, Lead, Located, MARGIN, Trait};

/// Of the outcome, within one signal's span.
const MAX_SIGNALS: usize = 20;
/// Below this likelihood of one place for both, two signals are distinct.
const MIN_SHARED: f64 = 1e-5;
/// The prior SD of the correlation between the errors of an exposure and an outcome.
const OVERLAP_SD: f64 = 0.3;
/// Fewer are not worth another thread.
const GENES_A_JOB: usize = 16;
/// An extract is taken to be from variants as dense as HapMap 3's, in variants a base.
const MIN_DENSITY: f64 = 4e-4;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// What a signal of an outcome must reach.
    pub outcome_z: f64,
    /// The relative SDs by which a causal exposure's effects stray from close and loose proportion.
    pub heterogeneity: [f64; 2],
    /// The correlation of an exposure's errors with an outcome's. By default it is estimated.
    pub overlap: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct Outcome<'a> {
    pub effects: Effects<'a>,
    /// Their `scores`.
    pub z: &'a [f64],
}

/// The signals whose leads are among the variants `owned` are this region's own.
pub fn reduce(
    exposures: &Exposures,
    ld: &View,
    outcome: Outcome,
    chromosome: u32,
    owned: Range<usize>,
    settings: Settings,
) -> Result<Region> {
    let (z, sizes, positions) = (outcome.z, outcome.effects.sizes, &exposures.positions[..]);
    require(owned.end <= z.len(), || {
        "The exposures, the outcome and the LD must have the same variants.".into()
    })?;
    let finder = Finder::run(
        ld,
        Trait {
            z,
            sizes,
            positions,
        },
        settings.outcome_z,
        MAX_SIGNALS,
    )?;
    let located = finder.leads.iter().map(|lead| finder.locate(lead));
    let reducer = Reducer {
        ld,
        outcome,
        positions,
        settings,
        located: located.collect(),
        finder: &finder,
        residuals: &finder.residuals(),
    };
    let present = || owned.clone().filter(|&at| !z[at].is_nan());
    let extent = present().next().zip(present().next_back());
    let (count, sum) = squares(&reducer.residuals[owned.clone()]);
    let signal = |(lead, located): (&Lead, &Located)| {
        let place = |&(at, log, _): &(usize, f64, f64)| Place {
            variant: exposures.names[at],
            position: positions[at] as u32,
            likelihood: log.exp() as f32,
        };
        let near = positions.partition_point(|&at| at < positions[lead.variant] - MARGIN)
            ..positions.partition_point(|&at| at <= positions[lead.variant] + MARGIN);
        let length = (positions[near.end - 1] - positions[near.start]).max(MARGIN) as f64;
        OutcomeSignal {
            places: located.places.iter().map(place).collect(),
            is_owned: owned.contains(&lead.variant),
            z: z[lead.variant],
            effect: lead.effect,
            information: located.information,
            density: (z[near].iter().filter(|z| !z.is_nan()).count() as f64 / length)
                .max(MIN_DENSITY),
        }
    };
    let measured = |gene: &GeneExposures| {
        let pairs = gene
            .exposures
            .iter()
            .filter_map(|one| reducer.pair(one).transpose());
        Ok(MeasuredGene {
            gene: gene.gene,
            sites: gene.sites.clone(),
            pairs: pairs.collect::<Result<_>>()?,
        })
    };
    let genes = exposures
        .genes
        .par_iter()
        .with_min_len(GENES_A_JOB)
        .map(measured);
    let mut genes: Vec<MeasuredGene> = genes.collect::<Result<_>>()?;
    genes.retain(|gene| !gene.pairs.is_empty());
    Ok(Region {
        chromosome,
        extent: extent.map_or((1, 0), |(first, last)| (positions[first], positions[last])),
        variants: count,
        background: sum / count.max(1) as f64,
        signals: finder
            .leads
            .iter()
            .zip(&reducer.located)
            .map(signal)
            .collect(),
        genes,
    })
}

/// How many values are not NaN, and the sum of their squares.
fn squares(values: &[f64]) -> (usize, f64) {
    let (mut counts, mut sums) = ([0.0; 8], [0.0; 8]);
    let mut add = |chunk: &[f64]| {
        for ((count, sum), value) in counts.iter_mut().zip(&mut sums).zip(chunk) {
            *count += if value.is_nan() { 0.0 } else { 1.0 };
            *sum += if value.is_nan() { 0.0 } else { value * value };
        }
    };
    let (chunks, rest) = values.as_chunks::<8>();
    chunks.iter().for_each(|chunk| add(chunk));
    add(rest);
    (counts.iter().sum::<f64>() as usize, sums.iter().sum())
}

pub(super) struct Reducer<'a> {
    pub ld: &'a View<'a>,
    pub outcome: Outcome<'a>,
    pub positions: &'a [i64],
    pub settings: Settings,
    pub finder: &'a Finder<'a>,
    pub located: Vec<Located>,
    pub residuals: &'a [f64],
}

/// An exposure's QTL as this outcome has it.
pub(super) struct Seen<'a> {
    /// Among the exposure's.
    pub number: usize,
    pub qtl: &'a Qtl,
    pub likeliest: Candidate,
    /// The outcome's signal that it may be, the likelihood of that, and the best place for both.
    pub shared: Option<(usize, f64, Candidate)>,
}

impl Reducer<'_> {
    fn pair(&self, exposure: &Prepared) -> Result<Option<Pair>> {
        let qtls = exposure.qtls.iter().enumerate();
        let mut seen: Vec<Seen> = qtls
            .filter_map(|(number, qtl)| self.see(number, qtl))
            .collect();
        if seen.is_empty() {
            return Ok(None);
        }
        let mut sharing: Vec<usize> = (0..seen.len())
            .filter(|&at| seen[at].shared.is_some())
            .collect();
        let likelihood = |at: usize| seen[at].shared.map_or(0.0, |one| one.1);
        sharing.sort_by(|&a, &b| likelihood(b).total_cmp(&likelihood(a)));
        // A signal is one variant, so it is only the likeliest of an exposure's QTLs.
        let mut taken = Vec::new();
        sharing.retain(|&at| {
            seen[at].shared.take_if(|one| taken.contains(&one.0));
            taken.extend(seen[at].shared.map(|one| one.0));
            seen[at].shared.is_some()
        });
        let norm: f64 = (seen.iter().flat_map(|a| seen.iter().map(move |b| (a, b))))
            .map(|(a, b)| a.qtl.size * b.qtl.size * exposure.r[(a.number, b.number)])
            .sum();
        let norm = norm.max(1.0).sqrt();
        let overlap = self
            .settings
            .overlap
            .unwrap_or_else(|| self.overlap(exposure));
        let z = |one: &Seen| {
            self.outcome.z[one.likeliest.variant as usize] * f64::from(one.likeliest.scale.signum())
        };
        let together = seen.iter().map(|one| one.qtl.size * z(one)).sum::<f64>() / norm;
        Ok(Some(Pair {
            exposure: exposure.number,
            weight: exposure.weight,
            association: seen
                .iter()
                .fold(together.abs(), |top, one| top.max(z(one).abs()))
                as f32,
            overlap: overlap as f32,
            coding_ratio: seen
                .iter()
                .find(|one| one.qtl.is_coding)
                .map_or(f32::NAN, |one| self.coding_ratio(one) as f32),
            sets_effect: seen.iter().any(|one| !one.qtl.is_coding),
            shared: seen.iter().filter_map(|one| self.shared(one)).collect(),
            qtls: seen.len() as u32,
            claims: self.claims(exposure, &seen, &sharing, overlap)?,
        }))
    }

    fn see<'q>(&self, number: usize, qtl: &'q Qtl) -> Option<Seen<'q>> {
        let present = || {
            qtl.candidates
                .iter()
                .filter(|one| !self.outcome.z[one.variant as usize].is_nan())
        };
        let mut seen = Seen {
            number,
            qtl,
            likeliest: *present().next()?,
            shared: None,
        };
        if self.finder.leads.is_empty() {
            return Some(seen);
        }
        for lead in self.finder.reaching(&(qtl.extent.0..qtl.extent.1 + 1)) {
            let (signal, total) = (
                self.number_of(lead),
                present().map(|one| f64::from(one.probability)).sum::<f64>(),
            );
            let (mut sum, mut best) = (0.0, (0.0, seen.likeliest));
            for candidate in present().filter(|one| lead.r(one.variant as usize).abs() > 0.4) {
                let places = &self.located[signal].places;
                if let Some(place) = places
                    .iter()
                    .find(|place| place.0 == candidate.variant as usize)
                {
                    let both = f64::from(candidate.probability) / total * place.1.exp();
                    sum += both;
                    best = if both > best.0 {
                        (both, *candidate)
                    } else {
                        best
                    };
                }
            }
            if sum > seen.shared.map_or(MIN_SHARED, |one| one.1) {
                seen.shared = Some((signal, sum, best.1));
            }
        }
        Some(seen)
    }

    /// The ratio of the outcome's effect to the exposure's, given the outcome's other signals.
    fn coding_ratio(&self, seen: &Seen) -> f64 {
        self.shared(seen).map_or_else(
            || {
                let effect = self.residuals[seen.likeliest.variant as usize];
                effect / (self.reach(seen.likeliest) * seen.qtl.size)
            },
            |shared| shared.ratio,
        )
    }

    /// The outcome's z-score at an effect of 1, for each unit of the exposure's.
    pub(super) fn reach(&self, place: Candidate) -> f64 {
        match f64::from(place.scale) {
            sign if sign.is_infinite() => sign.signum(),
            scale => scale / self.outcome.effects.unit(place.variant as usize),
        }
    }

    pub(super) fn number_of(&self, lead: &Lead) -> usize {
        self.finder
            .leads
            .partition_point(|one| one.variant < lead.variant)
    }

    fn shared(&self, seen: &Seen) -> Option<Shared> {
        let (signal, likelihood, place) = seen.shared?;
        let (lead, variant) = (&self.finder.leads[signal], place.variant as usize);
        let unit = (self.reach(place) * seen.qtl.size).recip();
        let ratio = unit * lead.effect * lead.r(variant).signum();
        Some(Shared {
            signal: signal as u32,
            site: seen.qtl.site,
            likelihood: likelihood * seen.qtl.existence,
            is_coding: seen.qtl.is_coding,
            ratio,
            variance: unit.powi(2) / self.located[signal].information
                + ratio.powi(2) * seen.qtl.variance / seen.qtl.size.powi(2),
        })
    }

    /// The correlation of the two traits' z-scores once their signals are taken out, shrunk towards 0.
    fn overlap(&self, exposure: &Prepared) -> f64 {
        let [mut product, mut own, mut other, mut count] = [0.0; 4];
        for &(variant, x) in &exposure.residuals {
            let (x, y) = (f64::from(x), self.residuals[variant as usize]);
            if !y.is_nan() {
                (product, own, other, count) =
                    (product + x * y, own + x * x, other + y * y, count + 1.0);
            }
        }
        let information = exposure.independent.min(count) * OVERLAP_SD * OVERLAP_SD;
        product / (own * other).sqrt().max(1.0) * information / (1.0 + information)
    }
}
