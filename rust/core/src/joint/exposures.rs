//! The exposures of a stretch, made ready for any number of outcomes.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::genome::is_within;
use super::region::Site;
use crate::ld::{Ld, View};
use crate::signals::{Candidate, Signals};

/// Two exposures of a gene have one QTL if their probabilities of its place have so much in common.
const MIN_COMMON: f32 = 0.1;

/// A QTL with this much probability on coding variants is taken to be one, since those are some
/// ten times as likely to be causal as their neighbours.
const MIN_CODING: f32 = 0.1;

/// Two published signals are no copies of each other, whatever a reference says.
const MAX_PUBLISHED_R: f64 = 0.98;

pub struct Exposure<'a> {
    /// As the caller numbers them. The exposures of one gene follow each other.
    pub number: u32,
    pub gene: u32,
    pub signals: Signals,
    /// The stretches of its gene, in order, in which a variant can change the protein.
    pub coding: &'a [(i64, i64)],
}

pub(super) struct Prepared {
    pub number: u32,
    pub weight: f64,
    pub qtls: Vec<Qtl>,
    /// Between its QTLs: their LD, and the correlations of their effects' errors.
    pub r: DMatrix<f64>,
    pub error_correlations: DMatrix<f64>,
    pub residuals: Vec<(u32, f32)>,
    pub independent: f64,
}

pub(super) struct Qtl {
    /// Numbered as the stretch's variants are.
    pub candidates: Vec<Candidate>,
    /// The first and last of them.
    pub extent: (usize, usize),
    /// Among its gene's.
    pub site: u32,
    /// As z-scores: the estimate, its variance, the expected true size if it exists, and that probability.
    pub estimate: f64,
    pub variance: f64,
    pub size: f64,
    pub existence: f64,
    pub is_tag: bool,
    /// It may then change the protein's function or an assay's binding, so its size says nothing.
    pub is_coding: bool,
}

pub(super) struct GeneExposures {
    pub gene: u32,
    pub sites: Vec<Site>,
    pub exposures: Vec<Prepared>,
}

pub struct Exposures {
    pub(super) genes: Vec<GeneExposures>,
    pub(super) names: Vec<u32>,
    pub(super) positions: Vec<i64>,
}

impl Exposures {
    /// `names` are the numbers by which the signals know the stretch's variants.
    pub fn new(exposures: &[Exposure], ld: &View, names: Vec<u32>, positions: Vec<i64>) -> Self {
        let places: FxHashMap<u32, u32> = names.iter().copied().zip(0..).collect();
        let gene = |own: &[Exposure]| {
            let prepared = own
                .iter()
                .map(|one| Prepared::new(one, ld, &places, &positions));
            let mut exposures: Vec<Prepared> =
                prepared.filter(|one| !one.qtls.is_empty()).collect();
            let sites = pool(&mut exposures, &positions);
            GeneExposures {
                gene: own[0].gene,
                sites,
                exposures,
            }
        };
        let genes = exposures
            .par_chunk_by(|a, b| a.gene == b.gene)
            .map(gene)
            .collect();
        Exposures {
            genes,
            names,
            positions,
        }
    }
}

impl Prepared {
    fn new(
        exposure: &Exposure,
        ld: &View,
        places: &FxHashMap<u32, u32>,
        positions: &[i64],
    ) -> Self {
        let Signals {
            signals,
            correlations,
            residuals,
            independent,
            ..
        } = &exposure.signals;
        let placed = |one: &Candidate| {
            Some(Candidate {
                variant: *places.get(&one.variant)?,
                ..*one
            })
        };
        let (mut kept, mut qtls) = (Vec::new(), Vec::new());
        for (at, signal) in signals.iter().enumerate() {
            let candidates: Vec<Candidate> = signal.candidates.iter().filter_map(placed).collect();
            let variants = candidates.iter().map(|one| one.variant as usize);
            if let Some(extent) = variants.clone().min().zip(variants.max()) {
                kept.push(at);
                let coding = candidates
                    .iter()
                    .filter(|one| is_within(exposure.coding, positions[one.variant as usize]));
                let is_coding = coding.map(|one| one.probability).sum::<f32>() >= MIN_CODING;
                qtls.push(Qtl {
                    candidates,
                    extent,
                    site: 0,
                    estimate: signal.size,
                    variance: signal.variance,
                    size: shrunk(signal.size, signal.variance),
                    existence: signal.existence,
                    is_tag: signal.is_tag,
                    is_coding,
                });
            }
        }
        let r = DMatrix::from_column_slice(signals.len(), signals.len(), correlations);
        let mut r = r.select_rows(&kept).select_columns(&kept);
        if r.iter().any(|r| r.is_nan()) {
            r = make_joint(&mut qtls, ld);
        }
        let identity = DMatrix::identity(kept.len(), kept.len());
        let inverse = (&r + &identity * 1e-3)
            .cholesky()
            .map_or(identity, |factor| factor.inverse());
        let sds: DVector<f64> = inverse.diagonal().map(f64::sqrt);
        Prepared {
            number: exposure.number,
            weight: 1.0 - qtls.iter().map(|one| 1.0 - one.existence).product::<f64>(),
            qtls,
            r,
            error_correlations: inverse.map_with_location(|a, b, value| value / (sds[a] * sds[b])),
            residuals: residuals
                .iter()
                .filter_map(|&(name, z)| Some((*places.get(&name)?, z)))
                .collect(),
            independent: *independent,
        }
    }
}

/// A publication gives marginal effects, and no LD. This gives the LD, and the joint effects.
fn make_joint(qtls: &mut [Qtl], ld: &View) -> DMatrix<f64> {
    let leads: Vec<usize> = qtls
        .iter()
        .map(|one| one.candidates[0].variant as usize)
        .collect();
    let sign = |at: usize| f64::from(qtls[at].candidates[0].scale.signum());
    let signed = |a, b, r: f64| {
        if a == b {
            1.0
        } else {
            MAX_PUBLISHED_R * r * sign(a) * sign(b)
        }
    };
    let r = ld.among(&leads).map_with_location(signed);
    if let Some(inverse) = r.clone().cholesky().map(|factor| factor.inverse()) {
        let joint =
            &inverse * DVector::from_iterator(qtls.len(), qtls.iter().map(|one| one.estimate));
        for (at, qtl) in qtls.iter_mut().enumerate() {
            // The source found each to be a signal, so one that this LD would undo is only uncertain.
            qtl.variance *= inverse[(at, at)];
            qtl.estimate = joint[at].max(qtl.variance.sqrt());
            qtl.size = shrunk(qtl.estimate, qtl.variance);
        }
    }
    r
}

/// By Tweedie's formula, if the density of true effects falls with their square.
fn shrunk(estimate: f64, variance: f64) -> f64 {
    estimate * (1.0 - 2.0 / (estimate * estimate / variance).max(4.0))
}

/// Numbers the distinct QTLs of a gene's exposures. Those exposures that have the same strongest
/// QTL share one prior, so a further tissue neither dilutes a gene's evidence nor counts it twice.
fn pool(exposures: &mut [Prepared], positions: &[i64]) -> Vec<Site> {
    let mut order: Vec<(usize, usize)> = (exposures.iter().enumerate())
        .flat_map(|(at, one)| (0..one.qtls.len()).map(move |qtl| (at, qtl)))
        .collect();
    let chi2 = |&(at, qtl): &(usize, usize)| {
        exposures[at].qtls[qtl].estimate.powi(2) / exposures[at].qtls[qtl].variance
    };
    order.sort_by(|a, b| chi2(b).total_cmp(&chi2(a)));
    let (mut sites, mut places) = (Vec::<Site>::new(), Vec::<FxHashMap<u32, f32>>::new());
    for (at, qtl) in order {
        let strongest = exposures[at].qtls[0].size;
        let qtl = &mut exposures[at].qtls[qtl];
        // A weak signal spreads over many variants, so the site's own probability there counts in full.
        let common = |site: &FxHashMap<u32, f32>| -> f32 {
            let likely = qtl
                .candidates
                .iter()
                .filter(|one| one.probability > 0.02 * qtl.candidates[0].probability);
            likely
                .filter_map(|one| Some(site.get(&one.variant)?.max(one.probability)))
                .sum()
        };
        let site = places
            .iter()
            .position(|site| common(site) >= MIN_COMMON)
            .unwrap_or_else(|| {
                let likely = qtl
                    .candidates
                    .iter()
                    .filter(|one| one.probability > 0.02 * qtl.candidates[0].probability);
                places.push(likely.map(|one| (one.variant, one.probability)).collect());
                let position = positions[qtl.candidates[0].variant as usize] as u32;
                sites.push(Site {
                    position,
                    existence: 0.0,
                    strength: 0.0,
                });
                sites.len() - 1
            });
        qtl.site = site as u32;
        let site = &mut sites[site];
        site.existence = site.existence.max(qtl.existence as f32);
        site.strength = site.strength.max((qtl.size / strongest).min(1.0) as f32);
    }
    let mut alike = vec![0.0; sites.len()];
    exposures
        .iter()
        .for_each(|one| alike[one.qtls[0].site as usize] += 1.0);
    exposures
        .iter_mut()
        .for_each(|one| one.weight /= alike[one.qtls[0].site as usize]);
    sites
}
