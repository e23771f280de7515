//! From one outcome's z-scores at a locus to a [`Region`].
//!
//! A gene where the outcome shows nothing competes with no other term, and keeps only a few numbers.
//! The other genes form components with the outcome's signals that they might explain.

use super::Kind;
use super::component::{Members, component};
use super::exposures::{Candidate, Exposures, Gene};
use super::region::{Lone, Pair, Region};
use super::signals::{Search, Signals, find_signals};
use crate::Result;
use crate::ld::Ld;
use crate::simd::Path;
use crate::special::log_sum_exp;

/// A site might explain a signal if a likely variant of it has this |r| with the signal's lead.
const MIN_TIE: f64 = 0.35;
const LOG_LIKELY: f64 = -7.0;
/// Below this |z|, a term's posterior odds are so low that rivals barely change them.
const QUIET_Z: f64 = 2.6;
/// The outcome may have so many signals, and one more for each so many variants.
const MAX_SIGNALS: usize = 20;
const VARIANTS_PER_SIGNAL: usize = 500;
/// The prior SD of the correlation between the errors of an exposure and an outcome.
const OVERLAP_SD: f64 = 0.3;

/// A site as one outcome sees it.
pub(super) struct Seen {
    /// Those that the outcome has, with their weights scaled to add up to 1.
    pub candidates: Vec<Candidate>,
    /// The outcome's signals that it might explain, the closest first.
    pub ties: Vec<usize>,
    /// The part of the outcome's z-score that is due to errors which it shares with the exposures.
    pub shift: f64,
    /// Whether it has a tie, or the outcome is not quiet there.
    pub is_hot: bool,
}

/// Also gives the mean χ² that the outcome's signals leave, which measures its polygenic background.
pub fn reduce(exposures: &Exposures, ld: &impl Ld, z: &[f64], path: Path) -> Result<(Region, f64)> {
    crate::error::require(
        z.len() == exposures.variants && z.len() == ld.variants(),
        || "The exposures, the outcome and the LD must have the same variants.".into(),
    )?;
    let min_z = exposures.settings.outcome_z;
    let max_signals = MAX_SIGNALS + z.len() / VARIANTS_PER_SIGNAL;
    let search = Search {
        min_z,
        max_signals,
        trusts_ld: false,
    };
    let outcome = find_signals(ld, z, search, path)?;
    let variants = z.iter().filter(|z| !z.is_nan()).count() as f64;
    let background = outcome.scores.iter().map(|z| z * z).sum::<f64>() / variants.max(1.0);
    let mut region = Region {
        variants,
        detected_z: min_z,
        noise: outcome.noise,
        pairs: Vec::new(),
        lone: Vec::new(),
        components: Vec::new(),
    };
    let seen = |site: &super::exposures::Site| see(&site.candidates, ld, z, &outcome);
    let mut sites: Vec<Seen> = exposures.sites.iter().map(seen).collect();
    for (exposure, gene) in exposures.genes.iter().enumerate() {
        if gene
            .sites
            .iter()
            .all(|&site| sites[site].candidates.is_empty())
        {
            continue;
        }
        let estimated = || estimate_overlap(gene, &outcome.scores);
        let overlap = exposures.settings.overlap.unwrap_or_else(estimated);
        for (&site, error) in gene.sites.iter().zip(&gene.errors) {
            sites[site].shift += overlap * error;
        }
        if gene.is_reported {
            let (together, each) = scores(gene, &sites, z);
            region.pairs.push(Pair {
                exposure,
                association: each.iter().fold(together.abs(), |top, z| top.max(z.abs())),
                overlap,
            });
        }
    }
    let active = set_aside_quiet(exposures, &sites, &outcome, &mut region.lone);
    for members in group(exposures, &active, &sites, ld, outcome.signals.len()) {
        if members.genes.is_empty() {
            let signals = members.signals.iter().map(|&at| &outcome.signals[at]);
            region.lone.extend(signals.map(|signal| {
                let log_ratio = |z: &f64| 0.5 * (z * z - signal.explained) / outcome.noise;
                let near = signal
                    .scores
                    .iter()
                    .map(log_ratio)
                    .filter(|&log| log > -10.0);
                let weight = near.map(|log| log.min(0.0).exp()).sum();
                lone(
                    Kind::Variant,
                    0,
                    weight,
                    &[signal.scores[signal.lead]],
                    &outcome,
                )
            }));
        } else {
            let made = component(exposures, &sites, &members, ld, z, &outcome);
            region.components.push(made);
        }
    }
    Ok((region, background / outcome.noise))
}

fn see(candidates: &[Candidate], ld: &impl Ld, z: &[f64], outcome: &Signals) -> Seen {
    let present = candidates.iter().filter(|one| !z[one.variant].is_nan());
    let mut candidates: Vec<Candidate> = present.copied().collect();
    if !candidates.is_empty() {
        let total = log_sum_exp(candidates.iter().map(|one| one.log_weight));
        candidates
            .iter_mut()
            .for_each(|one| one.log_weight -= total);
    }
    let likely = candidates.partition_point(|one| one.log_weight > LOG_LIKELY);
    let variants: Vec<usize> = candidates[..likely].iter().map(|one| one.variant).collect();
    let mut ties = Vec::new();
    for (at, signal) in outcome.signals.iter().enumerate() {
        let closest = |top: f64, &j: &usize| top.max(signal.scores[j].abs());
        let reached = variants.iter().fold(0.0, closest);
        let loads = |&j: &usize| signal.loadings[j].abs() > MIN_TIE;
        // A lead may tag two variants that it barely loads on once its own successors are fitted.
        let tags = || ld.correlations(signal.lead, &variants[..1])[0].abs() > MIN_TIE;
        if reached > 1.0 && (variants.iter().any(loads) || tags()) {
            ties.push((reached, at));
        }
    }
    ties.sort_by(|a, b| b.0.total_cmp(&a.0));
    let limit = QUIET_Z * outcome.noise.sqrt();
    let is_loud = |one: &Candidate| {
        let z = outcome.scores[one.variant];
        z.abs() > limit && 0.5 * (z * z - limit * limit) / outcome.noise + one.log_weight > -3.0
    };
    Seen {
        is_hot: !ties.is_empty() || candidates.iter().any(is_loud),
        candidates,
        ties: ties.into_iter().map(|tie| tie.1).collect(),
        shift: 0.0,
    }
}

/// The correlation of the two traits' z-scores once their signals are taken out, shrunk towards 0.
fn estimate_overlap(gene: &Gene, outcome: &[f64]) -> f64 {
    let [mut product, mut own, mut other] = [0.0; 3];
    for &(variant, z) in &gene.residuals {
        let (x, y) = (f64::from(z), outcome[variant as usize]);
        product += x * y;
        own += if y == 0.0 { 0.0 } else { x * x };
        other += y * y;
    }
    let information = gene.independent * OVERLAP_SD * OVERLAP_SD;
    product / (own * other).sqrt().max(1.0) * information / (1.0 + information)
}

/// The outcome's z-score on a gene's predictor, and at each of its sites' likeliest variants.
fn scores(gene: &Gene, sites: &[Seen], z: &[f64]) -> (f64, Vec<f64>) {
    let (mut together, mut each) = (0.0, Vec::new());
    for (&site, effect) in gene.sites.iter().zip(&gene.effects) {
        if let Some(score) = sites[site].score(z) {
            together += effect * score;
            each.push(score);
        }
    }
    (together, each)
}

impl Seen {
    fn score(&self, z: &[f64]) -> Option<f64> {
        let likeliest = self.candidates.first()?;
        Some(likeliest.sign * z[likeliest.variant] - self.shift)
    }
}

fn lone(kind: Kind, exposure: usize, weight: f64, scores: &[f64], outcome: &Signals) -> Lone {
    Lone {
        kind,
        exposure,
        weight,
        effects: scores.len(),
        explained: scores.iter().map(|z| z * z).sum::<f64>() / outcome.noise,
        information: (scores.len() as f64 * outcome.noise).recip(),
    }
}

/// Gives the genes that are left.
fn set_aside_quiet(
    exposures: &Exposures,
    sites: &[Seen],
    outcome: &Signals,
    terms: &mut Vec<Lone>,
) -> Vec<usize> {
    let (mut active, mut is_needed) = (Vec::new(), vec![false; sites.len()]);
    for (index, gene) in exposures.genes.iter().enumerate() {
        let (together, each) = scores(gene, sites, &outcome.scores);
        let is_loud = together.abs() > QUIET_Z * outcome.noise.sqrt();
        if is_loud || gene.sites.iter().any(|&site| sites[site].is_hot) {
            active.push(index);
            gene.sites.iter().for_each(|&site| is_needed[site] = true);
        } else if gene.is_reported && !each.is_empty() {
            terms.push(lone(Kind::Gene, index, gene.weight, &[together], outcome));
            terms.push(lone(Kind::Hidden, index, gene.weight, &each, outcome));
        }
    }
    for ((site, seen), is_needed) in exposures.sites.iter().zip(sites).zip(is_needed) {
        if let Some(z) = seen
            .score(&outcome.scores)
            .filter(|_| site.is_counted && !is_needed)
        {
            terms.push(lone(Kind::Eqtl, 0, site.existence, &[z], outcome));
        }
    }
    active
}

/// The connected groups of genes, sites and signals. A signal may be a group by itself.
fn group(
    exposures: &Exposures,
    active: &[usize],
    sites: &[Seen],
    ld: &impl Ld,
    signals: usize,
) -> Vec<Members> {
    // The signals are numbered after the sites.
    let mut labels: Vec<usize> = (0..sites.len() + signals).collect();
    let mut join = |a: usize, b: usize| {
        let (kept, lost) = (labels[a].min(labels[b]), labels[a].max(labels[b]));
        if kept != lost {
            let moved = labels.iter_mut().filter(|label| **label == lost);
            moved.for_each(|label| *label = kept);
        }
    };
    let sites_of = |gene: usize| {
        let all = exposures.genes[gene].sites.iter().copied();
        all.filter(|&site| !sites[site].candidates.is_empty())
    };
    let mut used: Vec<usize> = active.iter().flat_map(|&gene| sites_of(gene)).collect();
    used.sort_unstable();
    used.dedup();
    for &gene in active {
        sites_of(gene)
            .zip(sites_of(gene).skip(1))
            .for_each(|(a, b)| join(a, b));
    }
    for &site in &used {
        sites[site]
            .ties
            .iter()
            .for_each(|tie| join(site, sites.len() + tie));
    }
    let anchors: Vec<usize> = used
        .iter()
        .map(|&site| sites[site].candidates[0].variant)
        .collect();
    for (at, &site) in used.iter().enumerate() {
        if sites[site].is_hot && sites[site].ties.is_empty() {
            let row = ld.correlations(anchors[at], &anchors);
            let near = used.iter().zip(row).filter(|(_, r)| r.abs() > MIN_TIE);
            near.for_each(|(&other, _)| join(site, other));
        }
    }
    let members = |label: usize| {
        let is_in = |&node: &usize| labels[node] == label;
        let genes = active.iter().copied();
        Members {
            genes: genes
                .filter(|&gene| sites_of(gene).any(|site| is_in(&site)))
                .collect(),
            sites: used.iter().copied().filter(is_in).collect(),
            signals: (0..signals)
                .filter(|at| is_in(&(sites.len() + at)))
                .collect(),
        }
    };
    let nodes = used.iter().copied().chain(sites.len()..labels.len());
    nodes
        .filter(|&node| labels[node] == node)
        .map(members)
        .collect()
}
