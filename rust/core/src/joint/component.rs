//! The columns of a group of competing terms, and their products given the outcome's other signals.

use nalgebra::{DMatrix, DVector};
use rustc_hash::FxHashSet;

use super::exposures::{Candidate, Exposures};
use super::positions::{Bin, Place, bins};
use super::reduction::Seen;
use super::region::{Component, Gene, Position, Site};
use super::signals::{Signal, Signals};
use crate::ld::Ld;

/// How many bins are kept by their posterior and by their prior.
const HOT_BINS: (usize, usize) = (3, 2);
const COLD_BINS: (usize, usize) = (1, 2);
const SIGNAL_BINS: usize = 3;
/// A site's variants are told apart by a signal of which one of them explains this share, and
/// otherwise by what the signals leave.
const MIN_EXPLAINED: f64 = 0.5;
/// The share of proposals that follow the exposures alone.
const PRIOR_PROPOSALS: f64 = 0.3;
/// Makes up for correlations that were rounded.
const RIDGE: f64 = 1e-4;

pub struct Members {
    pub genes: Vec<usize>,
    pub sites: Vec<usize>,
    pub signals: Vec<usize>,
}

#[derive(Default)]
struct Columns {
    variants: Vec<usize>,
    multiplicities: Vec<f64>,
    /// The variants that a column already stands for.
    claimed: FxHashSet<usize>,
}

impl Columns {
    fn add(&mut self, bin: &Bin) -> usize {
        let Place {
            variant,
            log_likelihood,
            ..
        } = bin.representative;
        let known = self.variants.iter().position(|&other| other == variant);
        let column = known.unwrap_or_else(|| {
            self.variants.push(variant);
            self.multiplicities.push(0.0);
            self.variants.len() - 1
        });
        for member in &bin.members {
            if self.claimed.insert(member.variant) {
                self.multiplicities[column] += (member.log_likelihood - log_likelihood).exp();
            }
        }
        column
    }
}

pub fn component(
    exposures: &Exposures,
    seen: &[Seen],
    members: &Members,
    ld: &impl Ld,
    z: &[f64],
    outcome: &Signals,
) -> Component {
    let mut columns = Columns::default();
    let site = |&site: &usize| Site {
        positions: positions(&seen[site], outcome, &mut columns),
        weight: exposures.sites[site].existence,
        is_counted: exposures.sites[site].is_counted,
    };
    let sites: Vec<Site> = members.sites.iter().map(site).collect();
    for signal in members.signals.iter().map(|&at| &outcome.signals[at]) {
        let place = |(variant, z): (usize, &f64)| Place {
            variant,
            sign: 1.0,
            log_prior: 0.0,
            log_likelihood: 0.5 * z * z / outcome.noise,
        };
        let least = 0.5 * signal.scores[signal.lead].powi(2) / outcome.noise - 6.0;
        let is_free = |one: &Place| {
            one.log_likelihood > least
                && signal.scores[one.variant] != 0.0
                && !columns.claimed.contains(&one.variant)
        };
        let free = signal.scores.iter().enumerate().map(place).filter(is_free);
        for bin in bins(free.collect(), SIGNAL_BINS, 0) {
            columns.add(&bin);
        }
    }
    let others = (0..outcome.signals.len()).filter(|at| !members.signals.contains(at));
    let others: Vec<usize> = others.map(|at| outcome.signals[at].lead).collect();
    let (gram, mut z) = given(ld, z, &columns.variants, &others);
    for (site, &index) in sites.iter().zip(&members.sites) {
        let first = &site.positions[0];
        z.axpy(
            -seen[index].shift * first.sign,
            &gram.column(first.column),
            1.0,
        );
    }
    let count = z.len();
    let lower = (0..count).flat_map(|row| (0..=row).map(move |column| (row, column)));
    let gene = |&index: &usize| gene(exposures, index, &members.sites);
    Component {
        z: z.iter().map(|z| z / outcome.noise).collect(),
        gram: lower.map(|at| gram[at] / outcome.noise).collect(),
        multiplicities: columns.multiplicities,
        sites,
        genes: members.genes.iter().map(gene).collect(),
        outcome_signals: members.signals.len().min(count),
    }
}

fn positions(site: &Seen, outcome: &Signals, columns: &mut Columns) -> Vec<Position> {
    let may_explain = |signal: &&Signal| {
        let explains = |one: &Candidate| signal.scores[one.variant].powi(2);
        site.candidates
            .iter()
            .map(explains)
            .any(|own| own > MIN_EXPLAINED * signal.explained)
    };
    let tied = site
        .ties
        .iter()
        .map(|&at| &outcome.signals[at])
        .find(may_explain);
    let scores = tied.map_or(&outcome.scores, |signal| &signal.scores);
    let places = site.candidates.iter().map(|one| Place {
        variant: one.variant,
        sign: one.sign,
        log_prior: one.log_weight,
        log_likelihood: 0.5 * scores[one.variant].powi(2) / outcome.noise,
    });
    let (by_posterior, by_prior) = if site.is_hot { HOT_BINS } else { COLD_BINS };
    let kept = bins(places.collect(), by_posterior, by_prior);
    let share = |bin: &Bin| PRIOR_PROPOSALS * bin.prior + (1.0 - PRIOR_PROPOSALS) * bin.posterior;
    let total: f64 = kept.iter().map(share).sum();
    let position = |bin: &Bin| Position {
        column: columns.add(bin),
        sign: bin.representative.sign,
        prior: bin.weight,
        proposal: share(bin) / total,
    };
    kept.iter().map(position).collect()
}

/// The LD and z-scores of `variants`, less what the `others` explain of them.
fn given(
    ld: &impl Ld,
    z: &[f64],
    variants: &[usize],
    others: &[usize],
) -> (DMatrix<f64>, DVector<f64>) {
    let all = [variants, others].concat();
    let mut gram = ld.among(&all) + DMatrix::identity(all.len(), all.len()) * RIDGE;
    let mut z = DVector::from_iterator(all.len(), all.iter().map(|&variant| z[variant]));
    for other in variants.len()..all.len() {
        let (column, pivot) = (
            gram.column(other).into_owned(),
            gram[(other, other)].max(RIDGE),
        );
        z.axpy(-z[other] / pivot, &column, 1.0);
        gram.ger(-pivot.recip(), &column, &column, 1.0);
    }
    let count = variants.len();
    (
        gram.resize(count, count, 0.0),
        z.resize_vertically(count, 0.0),
    )
}

/// Without the sites that the outcome lacks.
fn gene(exposures: &Exposures, index: usize, sites: &[usize]) -> Gene {
    let gene = &exposures.genes[index];
    let located = |(at, site)| Some((at, sites.binary_search(site).ok()?));
    let (kept, sites): (Vec<usize>, _) = gene.sites.iter().enumerate().filter_map(located).unzip();
    let moments = gene.moments.select_rows(&kept).select_columns(&kept);
    Gene {
        exposure: index,
        weight: gene.weight,
        is_reported: gene.is_reported,
        sites,
        effects: kept.iter().map(|&at| gene.effects[at]).collect(),
        moments: moments.data.into(),
        tag_weight: gene.tag_weight,
        is_tag: kept.iter().map(|&at| gene.is_tag[at]).collect(),
    }
}
