//! The exposures of a locus as effects at sites: causal variants whose positions are uncertain.

use nalgebra::{DMatrix, DVector};

use super::MAX_SIGNALS;
use super::signals::{Search, Signal, find_signals};
use crate::Result;
use crate::ld::{Conditioner, Ld, Scores, StudyLd, View};
use crate::simd::Path;
use crate::special::log_sum_exp;

/// A site keeps its likeliest variants: so many at most, and so many however unlikely they are, in
/// case an outcome lacks the others.
const MAX_CANDIDATES: usize = 256;
const MIN_CANDIDATES: usize = 8;
const LOG_NEGLIGIBLE: f64 = -12.0;
/// A variant less correlated with the lead would be another signal.
const MIN_LOADING: f64 = 0.5;
/// The prior SD, in z-scores, by which a weak signal's existence is judged.
pub(super) const SIGNAL_SCALE: f64 = 5.0;
/// A window with fewer variants is taken to be an extract from one of this many.
const MIN_WINDOW: usize = 500;
const MIN_EXISTENCE: f64 = 0.25;
/// Among so few variants, the error of the LD can feign few signals, and they do an outcome with the
/// same LD no harm once they are marked as in doubt. So all are kept.
const MAX_EXTRACT: usize = 30;
/// The best typed proxy of a common variant that imputation has missed: its least r², and its mean
/// 1 - r².
const MIN_TAGGED_R2: f64 = 0.7;
const MEAN_UNTAGGED: f64 = 0.1;
const MIN_TAG_R: f64 = 0.2;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// What a signal of an exposure, and of an outcome, must reach.
    pub exposure_z: f64,
    pub outcome_z: f64,
    /// The prior odds that a signal is at the variant of a given signal of another exposure.
    pub sharing_odds: f64,
    /// The relative SD by which a causal exposure's effects may stray from proportion.
    pub heterogeneity: f64,
    /// The correlation of an exposure's errors with an outcome's. By default it is estimated.
    pub overlap: Option<f64>,
}

pub struct Exposure<'a> {
    /// Its variants among the locus's, ascending, with their z-scores and sample sizes.
    pub variants: &'a [usize],
    pub z: &'a [f64],
    pub sizes: &'a [f64],
    /// The tissues of one gene have the same number, and each has a share of the gene's prior.
    pub gene: usize,
    pub weight: f64,
    /// False for a rival, which another locus reports on.
    pub is_reported: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub variant: usize,
    pub log_weight: f64,
    /// Of its correlation with the site.
    pub sign: f64,
}

pub(super) struct Site {
    /// The likeliest first.
    pub candidates: Vec<Candidate>,
    pub existence: f64,
    /// Whether this locus counts it when priors are learned.
    pub is_counted: bool,
}

#[derive(Default)]
pub(super) struct Gene {
    pub sites: Vec<usize>,
    /// The effects at the sites, scaled to explain a χ² of 1, and their second moments.
    pub effects: DVector<f64>,
    pub moments: DMatrix<f64>,
    /// What those two were divided by, and the variance of the exposure's z-scores.
    pub norms: [f64; 2],
    pub noise: f64,
    /// How many of the sites are its own signals. They come first.
    pub signals: usize,
    /// The expected error of each effect's estimate, in z-scores: the winner's curse.
    pub errors: Vec<f64>,
    /// The signals that may all stem from one variant, which the data lack or whose LD is off.
    pub is_tag: Vec<bool>,
    /// How plausible that is.
    pub tag_weight: f64,
    pub weight: f64,
    pub is_reported: bool,
    /// What its signals leave of its z-scores, at its variants, and how many of them are independent.
    pub residuals: Vec<(u32, f32)>,
    pub independent: f64,
}

impl Gene {
    /// From z-scores, at sites whose LD is `r`.
    pub fn set_effects(&mut self, effects: DVector<f64>, moments: DMatrix<f64>, r: &DMatrix<f64>) {
        self.norms = [
            effects.dot(&(r * &effects)).max(1.0).sqrt(),
            moments.dot(r).max(f64::MIN_POSITIVE),
        ];
        (self.effects, self.moments) = (effects / self.norms[0], moments / self.norms[1]);
    }
}

pub struct Exposures {
    pub(super) genes: Vec<Gene>,
    pub(super) sites: Vec<Site>,
    pub(super) variants: usize,
    pub(super) settings: Settings,
}

/// A signal before those of other exposures are joined to it.
struct Own {
    place: usize,
    strength: f64,
    window: usize,
    site: Site,
}

pub struct FineMapped(Gene, Vec<Own>);

impl Exposures {
    /// The strongest signals found the sites.
    pub fn new(found: Vec<FineMapped>, variants: usize, settings: Settings) -> Self {
        let (mut genes, mut signals, mut sites) = (Vec::new(), Vec::new(), Vec::new());
        for (index, FineMapped(gene, own)) in found.into_iter().enumerate() {
            genes.push(gene);
            signals.extend(own.into_iter().map(|signal| (index, signal)));
        }
        signals.sort_by(|a, b| b.1.strength.total_cmp(&a.1.strength));
        for (gene, signal) in signals {
            place(signal, &mut genes[gene], &mut sites, settings.sharing_odds);
        }
        Exposures {
            genes,
            sites,
            variants,
            settings,
        }
    }

    /// How many signals each exposure has.
    pub fn signal_counts(&self) -> Vec<usize> {
        self.genes.iter().map(|gene| gene.signals).collect()
    }
}

pub fn fine_map(
    ld: &View,
    exposure: &Exposure,
    settings: Settings,
    path: Path,
) -> Result<FineMapped> {
    let own_ld = ld.take(exposure.variants);
    let ld = StudyLd::new(&own_ld, exposure.sizes)?;
    let search = Search {
        min_z: settings.exposure_z,
        max_signals: MAX_SIGNALS,
        trusts_ld: exposure.z.len() <= MAX_EXTRACT,
    };
    let found = find_signals(&ld, exposure.z, search, path)?;
    let window = exposure.z.len().max(MIN_WINDOW);
    let (mut owns, mut kept) = (Vec::new(), Vec::<&Signal>::new());
    for signal in &found.signals {
        // A signal's own LD does not bear on its position, so only the others' adds error.
        let noise = (found.noise - search.noise(&ld, signal.explained) + 1.0).max(1.0);
        let site = site_of(signal, exposure, noise, window);
        if site.existence >= MIN_EXISTENCE {
            owns.push(Own {
                place: kept.len(),
                strength: signal.explained / noise,
                window,
                site,
            });
            kept.push(signal);
        }
    }
    let mut gene = Gene {
        weight: exposure.weight,
        is_reported: exposure.is_reported,
        noise: found.noise,
        signals: kept.len(),
        ..Gene::default()
    };
    if kept.is_empty() {
        return Ok(FineMapped(gene, owns));
    }
    let leads: Vec<usize> = kept.iter().map(|signal| signal.lead).collect();
    let sign = |at: usize| kept[at].effect.signum();
    let r = ld
        .among(&leads)
        .map_with_location(|a, b, r| r * sign(a) * sign(b));
    let count = leads.len();
    let ridge = DMatrix::identity(count, count) * 1e-3;
    let inverse = (&r + ridge).cholesky().map(|factor| factor.inverse());
    let mut spread = inverse.unwrap_or_else(|| DMatrix::identity(count, count)) * found.noise;
    let mut effects = DVector::zeros(count);
    for (at, (signal, own)) in kept.iter().zip(&owns).enumerate() {
        // By Tweedie's formula, if the density of true effects falls with their square.
        let (size, exists) = (signal.effect.abs(), own.site.existence);
        let real = size * (1.0 - 2.0 / own.strength.max(4.0));
        effects[at] = exists * real;
        spread[(at, at)] += real * real * exists * (1.0 - exists + settings.heterogeneity.powi(2));
        gene.errors.push(size - effects[at]);
    }
    let moments = &effects * effects.transpose() + spread;
    gene.sites = vec![usize::MAX; count];
    (gene.is_tag, gene.tag_weight) = tags(&r, &effects);
    gene.set_effects(effects, moments, &r);
    if count > 1 && ld.people() > 0.0 {
        let doubts = doubts(&own_ld, exposure, &leads, settings.exposure_z)?;
        gene.is_tag
            .iter_mut()
            .zip(doubts)
            .for_each(|(is_tag, doubt)| *is_tag |= doubt);
    }
    gene.weight *= 1.0
        - owns
            .iter()
            .map(|own| 1.0 - own.site.existence)
            .product::<f64>();
    if settings.overlap.is_none() && exposure.is_reported {
        let score = |signal: &&Signal| signal.loadings.iter().map(|r| r * r).sum::<f64>();
        gene.independent = (count * exposure.z.len()) as f64 / kept.iter().map(score).sum::<f64>();
        let each = exposure.variants.iter().zip(&found.scores);
        gene.residuals = each.map(|(&at, &z)| (at as u32, z as f32)).collect();
    }
    Ok(FineMapped(gene, owns))
}

/// Whether each signal may be no more than the error in the LD of the others, as a rare variant's
/// can. An outcome would show that error too, and in proportion.
fn doubts(ld: &View, exposure: &Exposure, leads: &[usize], min_z: f64) -> Result<Vec<bool>> {
    // Chance reaches less far among few variants. This is near Bonferroni's threshold at 0.05.
    let min_z = min_z.min((2.0 * (exposure.z.len() as f64).ln()).sqrt() + 0.7);
    let at_leads = |values: &[f64]| -> Vec<f64> { leads.iter().map(|&at| values[at]).collect() };
    let (ld, z, sizes) = (
        ld.take(leads),
        at_leads(exposure.z),
        at_leads(exposure.sizes),
    );
    let scores = Scores {
        z: &z,
        sizes: &sizes,
        frequencies: &vec![f64::NAN; leads.len()],
    };
    let mut conditioner = Conditioner::new(&ld, scores, 1e-6)?;
    let is_in_doubt = |lead: usize| {
        let others: Vec<usize> = (0..leads.len()).filter(|&other| other != lead).collect();
        let given = conditioner.given(&others);
        given.left[lead].powi(2) < min_z * min_z * given.null_variance[lead]
    };
    Ok((0..leads.len()).map(is_in_doubt).collect())
}

/// The strongest signal, and those in LD with it that add little to what it explains. The more
/// they add, the worse its proxy would have to be, and the lower is the weight that comes with them.
fn tags(r: &DMatrix<f64>, effects: &DVector<f64>) -> (Vec<bool>, f64) {
    let main = (r * effects).component_mul(effects).imax();
    let mut together = effects.map_with_location(|at, _, size| size * f64::from(at == main));
    for _ in 1..effects.len() {
        for at in 0..effects.len() {
            let is_linked =
                |other: usize| together[other] > 0.0 && r[(at, other)].abs() > MIN_TAG_R;
            let mut extended = together.clone();
            extended[at] = effects[at];
            let seen = r * &extended;
            let is_tagged = seen[main].powi(2) > MIN_TAGGED_R2 * seen.dot(&extended);
            if is_tagged && (0..effects.len()).any(is_linked) {
                together = extended;
            }
        }
    }
    let seen = r * &together;
    let untagged = 1.0 - seen[main].powi(2) / seen.dot(&together);
    let is_tag = together.iter().map(|&size| size > 0.0).collect();
    (is_tag, (-untagged / MEAN_UNTAGGED).exp().min(1.0))
}

/// The single-effect regression of one signal given the other leads.
fn site_of(signal: &Signal, exposure: &Exposure, noise: f64, window: usize) -> Site {
    let is_near = |&j: &usize| signal.loadings[j].abs() > MIN_LOADING && signal.scores[j] != 0.0;
    let candidate = |j: usize| Candidate {
        variant: exposure.variants[j],
        log_weight: 0.5 * signal.scores[j].powi(2) / noise,
        sign: signal.scores[j].signum(),
    };
    let near = (0..signal.scores.len()).filter(is_near);
    let mut candidates: Vec<Candidate> = near.map(candidate).collect();
    let shrinkage = SIGNAL_SCALE.powi(2) / (1.0 + SIGNAL_SCALE.powi(2));
    let log_bfs = candidates.iter().map(|one| shrinkage * one.log_weight);
    // One signal is expected in a window.
    let log_odds = log_sum_exp(log_bfs) + 0.5 * (1.0 - shrinkage).ln() - (window as f64).ln();
    normalise(&mut candidates);
    Site {
        candidates,
        existence: 1.0 / (1.0 + (-log_odds).exp()),
        is_counted: exposure.is_reported,
    }
}

fn normalise(candidates: &mut Vec<Candidate>) {
    let total = log_sum_exp(candidates.iter().map(|one| one.log_weight));
    candidates
        .iter_mut()
        .for_each(|one| one.log_weight -= total);
    candidates.sort_by(|a, b| b.log_weight.total_cmp(&a.log_weight));
    let likely = candidates.partition_point(|one| one.log_weight > LOG_NEGLIGIBLE);
    candidates.truncate(likely.clamp(MIN_CANDIDATES, MAX_CANDIDATES));
}

/// Joins a signal to the site that it most likely shares, which both then locate, or starts a site.
fn place(signal: Own, gene: &mut Gene, sites: &mut Vec<Site>, sharing_odds: f64) {
    let mut own = signal.site.candidates.clone();
    own.sort_by_key(|one| one.variant);
    let in_own = |variant: usize| own.binary_search_by_key(&variant, |one| one.variant).ok();
    let span = own[0].variant..=own[own.len() - 1].variant;
    let in_both = |site: &Site| -> Vec<(Candidate, f64)> {
        let near = site
            .candidates
            .iter()
            .filter(|one| span.contains(&one.variant));
        near.filter_map(|one| {
            let other = own[in_own(one.variant)?];
            let log_weight = one.log_weight + other.log_weight;
            Some((Candidate { log_weight, ..*one }, one.sign * other.sign))
        })
        .collect()
    };
    let mut best = (-(sharing_odds * signal.window as f64).ln(), None);
    for (index, site) in sites.iter().enumerate() {
        let common = in_both(site);
        let log_overlap = log_sum_exp(common.iter().map(|one| one.0.log_weight));
        if log_overlap > best.0 && !gene.sites.contains(&index) {
            best = (log_overlap, Some((index, common)));
        }
    }
    let Some((index, common)) = best.1 else {
        gene.sites[signal.place] = sites.len();
        return sites.push(signal.site);
    };
    gene.sites[signal.place] = index;
    if common[0].1 < 0.0 {
        gene.effects[signal.place] *= -1.0;
        gene.errors[signal.place] *= -1.0;
        gene.moments.row_mut(signal.place).neg_mut();
        gene.moments.column_mut(signal.place).neg_mut();
    }
    let site = &mut sites[index];
    site.existence = site.existence.max(signal.site.existence);
    site.candidates = common.into_iter().map(|one| one.0).collect();
    normalise(&mut site.candidates);
}
