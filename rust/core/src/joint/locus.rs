//! An outcome's signals with the genes that could explain them, joined into loci.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::genome::{Genome, REACH};
use super::priors::{
    CODING, EQTL, GENE, HIDDEN, NEIGHBOURS, POSITION, Priors, Routes, UNMEASURED, UNSEEN_QTLS,
    VARIANT,
};
use super::proportion::{Grid, Integrated, free_effect};
use super::region::{LeftOver, MeasuredGene, OutcomeSignal, Pair, Region, Site};
use super::weak_effects::WeakEffects;
use crate::dispatch;
use crate::simd::{Lanes, Path};

/// A gene is not linked to a signal whose likelihood it would raise by less than this share, nor
/// is a claim kept that is this much less likely than no gene.
const MIN_LINK: f64 = 0.05;
const MIN_CLAIM: f64 = 1e-4;
/// No gene is as likely as not to act before its data are seen.
const MAX_PRIOR: f64 = 0.45;

pub(super) struct Signal<'a> {
    pub chromosome: u32,
    pub found: &'a OutcomeSignal,
    /// Its χ², and its likelihoods over that at its best size: at each scale, and as no effect.
    pub chi2: f64,
    pub sizes: Lanes,
    pub as_noise: f64,
    /// Its likelihood summed over all variants, and averaged over the best QTL's.
    pub anywhere: f64,
    pub at_qtl: f64,
    /// Its contact with the nearest gene whose QTL it may be.
    owner_contact: f64,
    /// The genes linked to it.
    pub genes: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Link {
    pub signal: usize,
    pub routes: Routes,
    /// Its likelihood at the gene's own QTL, which is `site`.
    pub at_own_qtl: f64,
    pub site: Site,
    pub weak: WeakEffects,
}

pub(super) struct Claim {
    pub pair: usize,
    /// The links of the signals that it explains.
    pub links: Vec<usize>,
    pub kind: ClaimKind,
    pub fit: Integrated,
    pub weak: WeakEffects,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ClaimKind {
    Close,
    Loose,
    Tagged,
}

pub(super) struct Candidate<'a> {
    pub gene: u32,
    pub measured: Option<&'a MeasuredGene>,
    /// The number, in the outcome and later in the locus, of each signal of its region.
    pub signals: FxHashMap<u32, usize>,
    pub links: Vec<Link>,
    /// Those that explain a signal, and those that explain none.
    pub claims: Vec<Claim>,
    pub quiet: Vec<Claim>,
}

#[derive(Default)]
pub(super) struct Locus<'a> {
    pub signals: Vec<Signal<'a>>,
    pub genes: Vec<Candidate<'a>>,
}

/// What all the loci of an outcome are weighed by.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub genome: &'a Genome,
    pub priors: &'a Priors,
    pub background: f64,
    pub detection: Lanes,
}

/// A gene's prior probabilities, and for its routes the chance that they give no signal.
pub(super) struct GenePrior {
    /// The factor on every rate.
    pub weight: f64,
    pub absent: f64,
    pub position: f64,
    pub hidden: f64,
    pub silent_routes: f64,
    pub silent_qtls: f64,
}

impl Context<'_> {
    pub fn detected(&self, kind: usize) -> f64 {
        (self.detection * self.priors.scales[kind]).sum()
    }

    /// Of `EQTL` or `VARIANT`, where no listed gene acts.
    pub fn geneless(&self, kind: usize) -> f64 {
        self.priors.rates[kind]
            * if self.genome.has_positions() {
                self.priors.geneless
            } else {
                1.0
            }
    }

    /// The signal as an effect at a QTL and at any variant, where no listed gene acts.
    pub fn without_gene(&self, signal: &Signal) -> [f64; 2] {
        [(EQTL, signal.at_qtl), (VARIANT, signal.anywhere)]
            .map(|(kind, places)| self.geneless(kind) * places * self.size(signal, kind))
    }

    pub fn size(&self, signal: &Signal, kind: usize) -> f64 {
        (signal.sizes * self.priors.scales[kind]).sum()
    }

    pub fn by_routes(&self, signal: &Signal, link: &Link) -> Routes {
        let size = self.size(signal, VARIANT);
        std::array::from_fn(|route| self.priors.routes[route] * link.routes[route] * size)
    }

    pub fn by_own_qtl(&self, signal: &Signal, link: &Link) -> f64 {
        // The likelihood already has the chance that the QTL exists.
        let chance = self.priors.qtl * f64::from(link.site.strength);
        link.at_own_qtl * self.size(signal, HIDDEN) * chance
            / self.silent_qtl(self.priors.qtl * link.site.share())
            * link.weak.for_hidden_route(*self)
    }

    /// That a QTL which acts with this chance gives no signal.
    pub fn silent_qtl(&self, chance: f64) -> f64 {
        (1.0 - chance * self.detected(HIDDEN)).max(1e-3)
    }

    /// That a QTL acts on the outcome, though its exposure is not causal.
    pub fn other_route(&self) -> f64 {
        self.priors.rates[EQTL] + self.priors.rates[HIDDEN] * self.priors.qtl
    }

    /// A signal's likelihood as chance, or as the work of no listed gene.
    pub fn unexplained(&self, signal: &Signal) -> f64 {
        signal.as_noise + self.without_gene(signal).iter().sum::<f64>()
    }

    /// The likelihood at a QTL below which a signal is not linked to it.
    fn least_link(&self, signal: &Signal) -> f64 {
        MIN_LINK * self.geneless(VARIANT) * signal.anywhere
    }

    /// 1 for each route that a gene has.
    pub fn routes_of(&self, gene: u32, is_measured: bool) -> Routes {
        let gene = &self.genome.genes[gene as usize];
        let mut has = [f64::from(gene.span.is_some()); 7];
        has[CODING] *= f64::from(!gene.coding.is_empty());
        has[UNSEEN_QTLS] *= f64::from(!is_measured);
        has
    }

    pub fn pair_prior(&self, pair: &Pair) -> f64 {
        self.priors.rates[GENE]
            * pair.weight
            * self.priors.classes[self.genome.classes[pair.exposure as usize]]
    }

    pub fn gene_prior(&self, gene: u32, measured: Option<&MeasuredGene>) -> GenePrior {
        let (rates, listed) = (&self.priors.rates, &self.genome.genes[gene as usize]);
        let has = self.routes_of(gene, measured.is_some());
        let expected: f64 = has
            .iter()
            .zip(self.priors.routes)
            .map(|(has, rate)| has * rate)
            .sum();
        let position = has[0]
            * rates[if measured.is_some() {
                POSITION
            } else {
                UNMEASURED
            }];
        let (mut causal, mut hidden, mut silent_qtls) = (0.0, 0.0, 1.0);
        if let Some(gene) = measured {
            causal = gene.pairs.iter().map(|pair| self.pair_prior(pair)).sum();
            hidden = rates[HIDDEN];
            silent_qtls = gene
                .sites
                .iter()
                .map(|site| self.silent_qtl(self.priors.qtl * site.share()))
                .product();
        }
        let weight = listed
            .weight
            .min(MAX_PRIOR / (causal + hidden + position).max(1e-300));
        GenePrior {
            weight,
            absent: 1.0 - weight * (causal + hidden + position),
            position: weight * position,
            hidden: weight * hidden,
            silent_routes: (-expected * self.detected(VARIANT)).exp(),
            silent_qtls,
        }
    }

    /// Its prior times its likelihood, before the gene's weight.
    pub fn claim_weight(&self, gene: &Candidate, claim: &Claim) -> f64 {
        let pair = &gene.pairs()[claim.pair];
        let (prior, kind) = match claim.kind {
            ClaimKind::Close => (self.pair_prior(pair) * (1.0 - self.priors.loose), GENE),
            ClaimKind::Loose => (self.pair_prior(pair) * self.priors.loose, GENE),
            ClaimKind::Tagged => (pair.weight * self.other_route(), EQTL),
        };
        prior * (claim.fit.likelihoods * self.priors.scales[kind]).sum()
            / claim.weak.by_other_routes(*self)
    }

    /// Of `Tagged`: the share in which the untyped variant acts through the gene.
    pub fn through_gene(&self) -> f64 {
        let hidden = self.priors.rates[HIDDEN] * self.priors.qtl;
        hidden / (hidden + self.priors.rates[EQTL]).max(1e-300)
    }

    /// How much less likely a signal's size is, if it must also undo what an exposure adds there.
    fn displaced(&self, signal: &[f32; 3], exposures_effect: f64) -> f64 {
        let [effect, information, share] = signal.map(f64::from);
        let information = information / self.background;
        let density = |effect: f64| {
            (free_effect(effect * effect * information, information) * self.priors.scales[VARIANT])
                .sum()
        };
        (density(effect - exposures_effect * share) / density(effect)).min(1.0)
    }

    pub fn bayes_factor(&self, left: &LeftOver) -> f64 {
        let [chi2, information] =
            [left.chi2, left.information].map(|value| f64::from(value) / self.background);
        (free_effect(chi2, information) * self.priors.scales[EQTL]).sum()
            * (0.5 * chi2).min(300.0).exp()
    }
}

impl<'a> Candidate<'a> {
    fn new(gene: u32, measured: Option<&'a MeasuredGene>) -> Self {
        Candidate {
            gene,
            measured,
            signals: FxHashMap::default(),
            links: Vec::new(),
            claims: Vec::new(),
            quiet: Vec::new(),
        }
    }

    pub fn pairs(&self) -> &'a [Pair] {
        self.measured.map_or(&[], |gene| &gene.pairs)
    }

    fn link(&mut self, signal: usize) -> usize {
        self.links
            .iter()
            .position(|link| link.signal == signal)
            .unwrap_or_else(|| {
                self.links.push(Link {
                    signal,
                    ..Link::default()
                });
                self.links.len() - 1
            })
    }

    fn link_own_qtls(&mut self, signals: &[Signal], context: Context) {
        let Some(gene) = self.measured else { return };
        for pair in &gene.pairs {
            for shared in &pair.shared {
                let number = self.signals[&shared.signal];
                let signal = &signals[number];
                // Weak effects count once, for the QTL that is likeliest to be a signal.
                let likeliest = pair
                    .claims
                    .get(1)
                    .filter(|claim| claim.signals[0] == shared.signal);
                let link = Link {
                    signal: number,
                    routes: Routes::default(),
                    at_own_qtl: shared.likelihood,
                    site: gene.sites[shared.site as usize],
                    weak: likeliest.map_or_else(WeakEffects::default, |claim| {
                        WeakEffects::new(gene, pair, claim, &[signal], context)
                    }),
                };
                if shared.likelihood * link.weak.for_hidden_route(context).max(1.0)
                    > context.least_link(signal)
                {
                    let at = self.link(number);
                    if context.by_own_qtl(signal, &link)
                        >= context.by_own_qtl(signal, &self.links[at])
                    {
                        self.links[at] = link;
                    }
                }
            }
        }
    }

    fn integrate(&mut self, signals: &[Signal], context: Context, grid: &Grid, path: Path) {
        let Some(gene) = self.measured else { return };
        for (at, pair) in gene.pairs.iter().enumerate() {
            for claim in &pair.claims {
                let claimed = claim.signals.iter().map(|signal| self.signals[signal]);
                let claimed: Vec<usize> = claimed.collect();
                let own: Vec<&Signal> = claimed.iter().map(|&one| &signals[one]).collect();
                let unexplained: f64 = own.iter().map(|one| context.unexplained(one)).product();
                let weak = WeakEffects::new(gene, pair, claim, &own, context);
                let kinds = [ClaimKind::Close, ClaimKind::Loose]
                    .into_iter()
                    .zip(&claim.proportions);
                for (kind, proportion) in
                    kinds.chain(claim.tagged.iter().map(|one| (ClaimKind::Tagged, one)))
                {
                    let scales = context.priors.scales[GENE];
                    let mut fit = dispatch!(path, |simd| proportion.integrate(
                        simd,
                        context.background,
                        scales,
                        grid
                    ));
                    let displaced = claim
                        .displaced
                        .iter()
                        .map(|one| context.displaced(one, fit.mean));
                    fit.likelihoods *= Lanes::splat(claim.likelihood * displaced.product::<f64>());
                    (fit.mean, fit.variance) =
                        (fit.mean * claim.unit, fit.variance * claim.unit.powi(2));
                    let mut made = Claim {
                        pair: at,
                        links: Vec::new(),
                        kind,
                        fit,
                        weak: weak.clone(),
                    };
                    if claimed.is_empty() {
                        self.quiet.push(made);
                    } else if context.claim_weight(self, &made)
                        > MIN_CLAIM * unexplained * pair.weight
                    {
                        made.links = claimed.iter().map(|&signal| self.link(signal)).collect();
                        self.claims.push(made);
                    }
                }
            }
        }
    }
}

/// The loci, and then one without signals for the measured genes that are linked to none.
pub(super) fn loci<'a>(regions: &'a [Region], context: Context, path: Path) -> Vec<Locus<'a>> {
    let (mut signals, mut genes) = gather(regions, context);
    link_by_position(&signals, &mut genes, regions, context);
    let (mut genes, grid) = (genes.into_values().collect::<Vec<_>>(), Grid::default());
    genes
        .par_iter_mut()
        .for_each(|gene| gene.integrate(&signals, context, &grid, path));
    let mut roots: Vec<usize> = (0..signals.len()).collect();
    fn root(roots: &mut [usize], mut at: usize) -> usize {
        while roots[at] != at {
            (roots[at], at) = (roots[roots[at]], roots[roots[at]]);
        }
        at
    }
    for pair in genes.iter().flat_map(|gene| gene.links.windows(2)) {
        let (a, b) = (
            root(&mut roots, pair[0].signal),
            root(&mut roots, pair[1].signal),
        );
        roots[a.max(b)] = a.min(b);
    }
    // The signals are in order of strength, so a locus's first is its root.
    let (mut loci, mut homes) = (Vec::<Locus>::new(), Vec::<(usize, usize)>::new());
    for (at, signal) in signals.drain(..).enumerate() {
        let first = root(&mut roots, at);
        let locus = if first == at {
            loci.len()
        } else {
            homes[first].0
        };
        loci.resize_with(loci.len().max(locus + 1), Locus::default);
        homes.push((locus, loci[locus].signals.len()));
        loci[locus].signals.push(signal);
    }
    let mut unlinked = Locus::default();
    for mut gene in genes {
        let home = gene.links.first().map(|link| homes[link.signal].0);
        gene.signals
            .retain(|_, signal| Some(homes[*signal].0) == home);
        gene.signals
            .values_mut()
            .for_each(|signal| *signal = homes[*signal].1);
        let locus = home.map_or(&mut unlinked, |home| &mut loci[home]);
        for link in &mut gene.links {
            link.signal = homes[link.signal].1;
            locus.signals[link.signal].genes.push(locus.genes.len());
        }
        locus.genes.push(gene);
    }
    loci.push(unlinked);
    loci
}

/// Each signal once, the strongest first, and the measured genes with links to their own QTLs.
fn gather<'a>(
    regions: &'a [Region],
    context: Context,
) -> (Vec<Signal<'a>>, BTreeMap<u32, Candidate<'a>>) {
    let key =
        |region: &Region, signal: &OutcomeSignal| (region.chromosome, signal.places[0].variant);
    let mut found: FxHashMap<(u32, u32), &OutcomeSignal> = FxHashMap::default();
    for region in regions {
        found.extend(
            region
                .signals
                .iter()
                .filter(|one| one.is_owned)
                .map(|one| (key(region, one), one)),
        );
    }
    for region in regions {
        for signal in region.genes.iter().flat_map(MeasuredGene::signals) {
            let signal = &region.signals[signal as usize];
            found.entry(key(region, signal)).or_insert(signal);
        }
    }
    let signal = |((chromosome, _), found): ((u32, u32), &'a OutcomeSignal)| {
        let information = found.information / context.background;
        let chi2 = found.effect.powi(2) * information;
        Signal {
            chromosome,
            found,
            chi2,
            sizes: free_effect(chi2, information),
            as_noise: (-0.5 * chi2).exp(),
            anywhere: found
                .places
                .iter()
                .map(|place| f64::from(place.likelihood))
                .sum(),
            at_qtl: 0.0,
            owner_contact: 0.0,
            genes: Vec::new(),
        }
    };
    let mut signals: Vec<Signal> = found.into_iter().map(signal).collect();
    let key_of = |signal: &Signal| (signal.chromosome, signal.found.places[0].variant);
    signals.sort_by(|a, b| b.chi2.total_cmp(&a.chi2).then(key_of(a).cmp(&key_of(b))));
    let numbers: FxHashMap<(u32, u32), usize> = signals.iter().map(key_of).zip(0..).collect();
    let mut genes = BTreeMap::new();
    for (region, measured) in regions
        .iter()
        .flat_map(|region| region.genes.iter().map(move |gene| (region, gene)))
    {
        let mut gene = Candidate::new(measured.gene, Some(measured));
        let number = |signal: u32| {
            (
                signal,
                numbers[&key(region, &region.signals[signal as usize])],
            )
        };
        gene.signals.extend(measured.signals().map(number));
        for shared in measured.pairs.iter().flat_map(|pair| &pair.shared) {
            let signal = &mut signals[gene.signals[&shared.signal]];
            signal.at_qtl = signal.at_qtl.max(shared.likelihood);
            if shared.likelihood > context.least_link(signal) {
                let lead = signal.found.places[0].position;
                let contact = context.genome.genes[measured.gene as usize].contact(lead.into());
                signal.owner_contact = signal.owner_contact.max(contact);
            }
        }
        genes.insert(measured.gene, gene);
    }
    genes
        .values_mut()
        .for_each(|gene| gene.link_own_qtls(&signals, context));
    (signals, genes)
}

fn link_by_position(
    signals: &[Signal],
    genes: &mut BTreeMap<u32, Candidate>,
    regions: &[Region],
    context: Context,
) {
    // Each QTL's place, its gene and its contact with that.
    let mut sites: Vec<((u32, i64), u32, f64)> = Vec::new();
    for region in regions
        .iter()
        .filter(|_| context.genome.has_positions() && !signals.is_empty())
    {
        for measured in &region.genes {
            let gene = &context.genome.genes[measured.gene as usize];
            let positions = measured.sites.iter().map(|site| i64::from(site.position));
            sites.extend(
                positions.map(|at| ((region.chromosome, at), measured.gene, gene.contact(at))),
            );
        }
    }
    sites.sort_by_key(|site| site.0);
    for (number, signal) in signals.iter().enumerate() {
        let (chromosome, lead) = (
            signal.chromosome,
            i64::from(signal.found.places[0].position),
        );
        let unexplained = context.unexplained(signal);
        for near in context.genome.near(chromosome, lead) {
            let gene = &context.genome.genes[near as usize];
            let mut routes = gene.likelihoods(signal.found);
            let is_measured = genes.get(&near).is_some_and(|one| one.measured.is_some());
            routes[UNSEEN_QTLS] = routes[1] * f64::from(!is_measured);
            if let Some((_, start, end)) = gene.span.filter(|_| signal.owner_contact > 0.0) {
                // A neighbour's QTL is the more likely to act on this gene too, the nearer it is to this one.
                let share = |position: i64, other: f64| {
                    let own = gene.contact(position);
                    own / (own + other)
                };
                let around = sites.partition_point(|site| site.0 < (chromosome, start - REACH))
                    ..sites.partition_point(|site| site.0 <= (chromosome, end + REACH));
                let others = sites[around].iter().filter(|site| site.1 != near);
                // What its own QTL explains as well is no neighbour's.
                let at_own_qtl = genes
                    .get(&near)
                    .and_then(|one| one.links.iter().find(|link| link.signal == number))
                    .map_or(0.0, |link| link.at_own_qtl);
                routes[NEIGHBOURS] = (signal.at_qtl - at_own_qtl)
                    * share(lead, signal.owner_contact)
                    / (1.0 + others.map(|site| share(site.0.1, site.2)).sum::<f64>());
            }
            let link = Link {
                signal: number,
                routes,
                ..Link::default()
            };
            if context.by_routes(signal, &link).iter().sum::<f64>() > MIN_LINK * unexplained {
                let gene = genes
                    .entry(near)
                    .or_insert_with(|| Candidate::new(near, None));
                let at = gene.link(number);
                gene.links[at].routes = routes;
            }
        }
    }
}
