//! Learns the priors from the signals that were found, by expectation and maximisation.
//!
//! Each prior is the stated one times a factor with a gamma prior. Effects too weak to be signals
//! teach nothing, since they cannot be told from a polygenic background.

use super::chain::{BY_POSITION, BY_QTLS, FIRST_CLAIM, Posterior};
use super::locus::{ClaimKind, Context, Locus};
use super::priors::{
    EQTL, GENE, HIDDEN, NEIGHBOURS, POSITION, Priors, Rates, Routes, UNMEASURED, VARIANT,
};
use super::region::{MeasuredGene, Region};
use crate::simd::Lanes;

/// How many findings the stated priors count for. Outcomes differ widely in how many effects they
/// have, and less in the shares of the kinds.
const LEVEL_SHAPE: f64 = 1.0;
const SHAPE: f64 = 3.0;
const SCALES_SHAPE: f64 = 10.0;
/// No rate is learned to be higher. A scan of a GWAS's hits alone would otherwise run away.
const MAX_RATE: f64 = 0.25;
/// Genes are never taken to explain more of the signals than all but this share.
const MIN_GENELESS: f64 = 0.1;

/// How many were found, and how many would be at a prior of 1.
#[derive(Clone, Default)]
pub(super) struct Counts {
    rates: [Rates; 2],
    routes: [Routes; 2],
    classes: Vec<[f64; 2]>,
    /// The signals that genes which act out of proportion have at their own QTLs.
    qtls: [f64; 2],
    /// Causal exposures with several QTLs, in close and in loose proportion.
    proportions: [f64; 2],
    /// At each scale, of all the signals and of the exposures that explain any.
    signals: [Lanes; 2],
    exposures: [Lanes; 2],
}

impl Counts {
    pub fn new(priors: &Priors) -> Self {
        Counts {
            classes: vec![[0.0; 2]; priors.classes.len()],
            ..Counts::default()
        }
    }

    /// Adds what an outcome could have shown.
    pub fn add_chances(&mut self, regions: &[Region], context: Context) {
        let geneless = |kind| {
            context.geneless(kind) / context.priors.rates[kind].max(1e-300) * context.detected(kind)
        };
        let mut measured: Vec<u32> = regions
            .iter()
            .flat_map(|region| &region.genes)
            .map(|gene| gene.gene)
            .collect();
        measured.sort_unstable();
        for region in regions {
            self.rates[1][VARIANT] += region.variants as f64 * geneless(VARIANT);
            for gene in &region.genes {
                self.rates[1][EQTL] += gene
                    .sites
                    .iter()
                    .map(|site| f64::from(site.existence))
                    .sum::<f64>()
                    * geneless(EQTL);
                self.add_gene(gene.gene, Some(gene), context);
            }
            for gene in context.genome.starting(region.chromosome, region.extent) {
                if measured.binary_search(&gene).is_err() {
                    self.add_gene(gene, None, context);
                }
            }
        }
    }

    fn add_gene(&mut self, gene: u32, measured: Option<&MeasuredGene>, context: Context) {
        let prior = context.gene_prior(gene, measured);
        let silent = prior.silent_routes * prior.silent_qtls;
        self.rates[1][if measured.is_some() {
            POSITION
        } else {
            UNMEASURED
        }] += prior.weight * (1.0 - prior.silent_routes);
        for pair in measured.iter().flat_map(|gene| &gene.pairs) {
            let (class, chance) = (
                context.genome.classes[pair.exposure as usize],
                prior.weight * pair.weight * context.detected(GENE),
            );
            self.rates[1][GENE] += chance * context.priors.classes[class];
            self.classes[class][1] += chance * context.priors.rates[GENE];
        }
        self.rates[1][HIDDEN] += prior.weight * (1.0 - silent) * f64::from(measured.is_some());
        self.qtls[1] += prior.hidden * silent * qtl_chances(measured, context);
        self.add_effectors(
            gene,
            measured.is_some(),
            prior.position * prior.silent_routes + prior.hidden * silent,
            context,
        );
    }

    fn add_effectors(&mut self, gene: u32, is_measured: bool, count: f64, context: Context) {
        for (chances, has) in self.routes[1]
            .iter_mut()
            .zip(context.routes_of(gene, is_measured))
        {
            *chances += count * has * context.detected(VARIANT);
        }
    }

    /// Adds what a locus did show.
    pub fn add_findings(&mut self, locus: &Locus, posterior: &Posterior, context: Context) {
        for (signal, &share) in locus.signals.iter().zip(&posterior.signals) {
            let [at_qtl, anywhere] = context.without_gene(signal);
            self.rates[0][EQTL] += share * at_qtl;
            self.rates[0][VARIANT] += share * anywhere;
            let real = 1.0 - share * signal.as_noise;
            add_size(&mut self.signals, real, signal.sizes, VARIANT, context);
        }
        for ((gene, means), weights) in locus
            .genes
            .iter()
            .zip(&posterior.genes)
            .zip(&posterior.weights)
        {
            let seen = |option: usize| {
                (means.options[option] - means.idle * weights.options[option]).max(0.0)
            };
            self.rates[0][if gene.measured.is_some() {
                POSITION
            } else {
                UNMEASURED
            }] += seen(BY_POSITION);
            self.rates[0][HIDDEN] += seen(BY_QTLS);
            self.qtls[1] += seen(BY_QTLS) * qtl_chances(gene.measured, context);
            let own = std::iter::zip(&means.links, &weights.links);
            self.qtls[0] += own.map(|(share, added)| share[1] * added[1]).sum::<f64>();
            let mut acting = seen(BY_POSITION) + seen(BY_QTLS);
            for (claim, &probability) in gene.claims.iter().zip(&means.options[FIRST_CLAIM..]) {
                let pair = &gene.pairs()[claim.pair];
                if claim.kind == ClaimKind::Tagged {
                    self.rates[0][EQTL] += probability;
                } else {
                    acting += probability;
                    add_size(
                        &mut self.exposures,
                        probability,
                        claim.fit.likelihoods,
                        GENE,
                        context,
                    );
                    self.rates[0][GENE] += probability;
                    self.classes[context.genome.classes[pair.exposure as usize]][0] += probability;
                    let has_several = pair.qtls > 1;
                    self.proportions[usize::from(claim.kind == ClaimKind::Loose)] +=
                        probability * f64::from(has_several);
                }
            }
            self.add_effectors(gene.gene, gene.measured.is_some(), acting, context);
            for (link, share) in gene.links.iter().zip(&means.links) {
                let routes = context.by_routes(&locus.signals[link.signal], link);
                self.routes[0]
                    .iter_mut()
                    .zip(routes)
                    .for_each(|(found, weight)| *found += share[0] * weight);
            }
        }
    }

    /// The priors that these counts suggest, around the `stated` ones.
    pub fn priors(mut self, stated: &Priors, has_positions: bool) -> Priors {
        let signals = self.signals[0].sum();
        if has_positions {
            self.rates[0][VARIANT] = self.rates[0][VARIANT].max(MIN_GENELESS * signals);
        }
        // A finding is no evidence for its own prior, so one of them is left out.
        let all: f64 = self.rates[0].iter().sum();
        let kept = (1.0 - all.max(1e-9).recip()).max(0.0);
        let factor = |shape: f64, found: f64, expected: f64| {
            (shape + kept * found) / (shape + kept * expected)
        };
        let expected: f64 = self.rates[1]
            .iter()
            .zip(stated.rates)
            .map(|(chances, rate)| chances * rate)
            .sum();
        let level = (LEVEL_SHAPE + kept * all)
            / (LEVEL_SHAPE + expected * if all > 1.0 { kept } else { 1.0 });
        let mut priors = stated.clone();
        for (kind, rate) in priors.rates.iter_mut().enumerate() {
            let mean = level * *rate;
            *rate = (mean * factor(SHAPE, self.rates[0][kind], mean * self.rates[1][kind]))
                .min(MAX_RATE.max(*rate));
        }
        // An effect through a neighbour's QTL looks like the neighbour's own, so its rate cannot be learned.
        for (route, rate) in priors.routes[..NEIGHBOURS].iter_mut().enumerate() {
            *rate *= factor(SHAPE, self.routes[0][route], *rate * self.routes[1][route]);
        }
        if priors.classes.len() > 1 {
            for (weight, [found, chances]) in priors.classes.iter_mut().zip(self.classes) {
                *weight *= factor(SHAPE, found, *weight * chances);
            }
        }
        // Effects at all of a gene's QTLs look like loose proportion, so this chance can only be learned to be lower.
        priors.qtl *= factor(SHAPE, self.qtls[0], stated.qtl * self.qtls[1]).min(1.0);
        let [close, loose] = self.proportions.map(|found| kept * found);
        priors.loose = (2.0 * SHAPE * stated.loose + loose) / (2.0 * SHAPE + close + loose);
        let tilt = |scales: Lanes, [found, chances]: [Lanes; 2]| {
            Lanes::from_fn(|i| {
                factor(
                    SCALES_SHAPE * scales.0[i].max(1e-9),
                    found.0[i],
                    scales.0[i] * chances.0[i],
                )
            })
        };
        let tilted = |scales: Lanes, tilt: Lanes| {
            scales * tilt * Lanes::splat((scales * tilt).sum().recip())
        };
        let shared = tilt(stated.scales[VARIANT], self.signals);
        priors.scales = stated.scales.map(|scales| tilted(scales, shared));
        priors.scales[GENE] = tilted(
            priors.scales[GENE],
            tilt(priors.scales[GENE], self.exposures),
        );
        priors
    }
}

/// How many of a gene's QTLs would be signals, if it were sure to act through its strongest.
fn qtl_chances(gene: Option<&MeasuredGene>, context: Context) -> f64 {
    let sites = gene.iter().flat_map(|gene| &gene.sites);
    context.detected(HIDDEN) * sites.map(|site| site.share()).sum::<f64>()
}

/// Counts a finding of some kind, which has these likelihoods at the scales.
fn add_size(
    [found, chances]: &mut [Lanes; 2],
    probability: f64,
    likelihoods: Lanes,
    kind: usize,
    context: Context,
) {
    let posterior = likelihoods * context.priors.scales[kind];
    *found += posterior * Lanes::splat(probability / posterior.sum().max(1e-300));
    *chances += context.detection * Lanes::splat(probability / context.detected(kind));
}
