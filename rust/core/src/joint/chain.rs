//! Gibbs sampling of the genes of one locus. Which effector gives rise to a signal is summed over.

use rand::RngExt;

use super::locus::{ClaimKind, Context, Locus};
use crate::random::Stream;

/// A gene's options are to explain no signal, to act by position, to act by its own QTLs as well,
/// and then its claims.
pub(super) const APART: usize = 0;
pub(super) const BY_POSITION: usize = 1;
pub(super) const BY_QTLS: usize = 2;
pub(super) const FIRST_CLAIM: usize = 3;

const WEAK_CHI2: f64 = 20.0;

/// A gene's priors times its likelihoods.
pub(super) struct Weights {
    /// Of each option, before the signals that it is linked to count.
    pub options: Vec<f64>,
    /// The parts of `APART` in which the gene makes a quiet claim.
    pub quiet: Vec<f64>,
    /// What each link adds to its signal's likelihood, by position and by the gene's own QTL.
    pub links: Vec<[f64; 2]>,
}

/// Posterior means.
pub(super) struct GeneMeans {
    pub options: Vec<f64>,
    /// Times a weight of each link, these give the probability that it explains the signal.
    pub links: Vec<[f64; 2]>,
    /// Times an option's weight, this gives its probability with no signal explained.
    pub idle: f64,
}

pub(super) struct Posterior {
    pub weights: Vec<Weights>,
    pub genes: Vec<GeneMeans>,
    /// Times a likelihood without any gene, these give its probability for each signal.
    pub signals: Vec<f64>,
}

impl Weights {
    fn new(locus: &Locus, gene: usize, context: Context) -> Self {
        let gene = &locus.genes[gene];
        let prior = context.gene_prior(gene.gene, gene.measured);
        let quiet: Vec<f64> = gene
            .quiet
            .iter()
            .map(|claim| prior.weight * context.claim_weight(gene, claim))
            .collect();
        let mut options = vec![
            prior.absent + quiet.iter().sum::<f64>(),
            prior.position * prior.silent_routes,
            prior.hidden * prior.silent_routes * prior.silent_qtls,
        ];
        options.extend(gene.claims.iter().map(|claim| {
            let silent = if claim.kind == ClaimKind::Tagged {
                1.0
            } else {
                prior.silent_routes
            };
            prior.weight * context.claim_weight(gene, claim) * silent
        }));
        let link = |link: &super::locus::Link| {
            let signal = &locus.signals[link.signal];
            [
                context.by_routes(signal, link).iter().sum(),
                context.by_own_qtl(signal, link),
            ]
        };
        Weights {
            options,
            quiet,
            links: gene.links.iter().map(link).collect(),
        }
    }
}

/// The state of a chain: each gene's option.
pub(super) type State = Vec<usize>;

struct Chain<'a> {
    locus: &'a Locus<'a>,
    weights: Vec<Weights>,
    state: &'a mut State,
    /// Each signal's likelihood without any gene, and with those that act.
    floors: Vec<f64>,
    totals: Vec<f64>,
    is_claimed: Vec<bool>,
    /// Room for the weights of one gene's options, and of a signal's genes.
    options: Vec<f64>,
    rivals: Vec<f64>,
}

/// Goes on from `state`, and averages over the sweeps after the first fifth.
pub(super) fn sample(
    locus: &Locus,
    context: Context,
    state: &mut State,
    sweeps: u32,
    random: &mut Stream,
) -> Posterior {
    let weights: Vec<Weights> = (0..locus.genes.len())
        .map(|gene| Weights::new(locus, gene, context))
        .collect();
    let floors: Vec<f64> = locus
        .signals
        .iter()
        .map(|one| context.unexplained(one))
        .collect();
    let zeros = |own: &Weights| GeneMeans {
        options: vec![0.0; own.options.len()],
        links: vec![[0.0; 2]; own.links.len()],
        idle: 0.0,
    };
    let (mut genes, mut signals) = (
        weights.iter().map(zeros).collect::<Vec<_>>(),
        vec![0.0; floors.len()],
    );
    state.resize(weights.len(), APART);
    let mut chain = Chain {
        locus,
        weights,
        state,
        totals: floors.clone(),
        is_claimed: vec![false; floors.len()],
        floors,
        options: Vec::new(),
        rivals: Vec::new(),
    };
    (0..genes.len()).for_each(|gene| chain.count(gene, 1.0));
    // Most loci of a phenome are one weak signal, whose genes all stay unlikely.
    let (burn_in, sweeps) = match locus.signals.first() {
        None => (0, 1),
        Some(strongest) if strongest.chi2 < WEAK_CHI2 => (sweeps / 16, sweeps.div_ceil(4)),
        Some(_) => (sweeps / 4, sweeps),
    };
    let share = f64::from(sweeps).recip();
    for sweep in 0..burn_in + sweeps {
        let share = if sweep < burn_in { 0.0 } else { share };
        (0..signals.len()).for_each(|signal| chain.exchange(signal, random));
        for (gene, means) in genes.iter_mut().enumerate() {
            chain.count(gene, -1.0);
            let total = chain.weigh(gene);
            means
                .options
                .iter_mut()
                .zip(&chain.options)
                .for_each(|(sum, weight)| *sum += share * weight / total);
            means.idle += share / total;
            chain.state[gene] = pick(&chain.options, random.random::<f64>() * total);
            chain.count(gene, 1.0);
        }
        let part = |signal: usize| {
            if chain.is_claimed[signal] {
                0.0
            } else {
                share / chain.totals[signal]
            }
        };
        signals
            .iter_mut()
            .enumerate()
            .for_each(|(signal, sum)| *sum += part(signal));
        for (gene, means) in genes
            .iter_mut()
            .enumerate()
            .filter(|one| chain.state[one.0] != APART)
        {
            let uses = chain.uses(gene);
            for (sums, link) in means.links.iter_mut().zip(&locus.genes[gene].links) {
                *sums = [0, 1].map(|route| sums[route] + uses[route] * part(link.signal));
            }
        }
    }
    Posterior {
        weights: chain.weights,
        genes,
        signals,
    }
}

impl Chain<'_> {
    /// 1 if the gene acts by position, and by its own QTLs out of proportion.
    fn uses(&self, gene: usize) -> [f64; 2] {
        let option = self.state[gene];
        let is_tagged = option >= FIRST_CLAIM
            && self.locus.genes[gene].claims[option - FIRST_CLAIM].kind == ClaimKind::Tagged;
        [
            f64::from(option != APART && !is_tagged),
            f64::from(option == BY_QTLS),
        ]
    }

    /// Adds a gene's option to the signals' totals, or with a `sign` of -1 takes it out.
    fn count(&mut self, gene: usize, sign: f64) {
        if self.state[gene] == APART {
            return;
        }
        let (own, uses) = (&self.locus.genes[gene], self.uses(gene));
        for (link, added) in own.links.iter().zip(&self.weights[gene].links) {
            let total = self.totals[link.signal] + sign * (uses[0] * added[0] + uses[1] * added[1]);
            self.totals[link.signal] = total.max(self.floors[link.signal]);
        }
        if let Some(claim) = self.state[gene].checked_sub(FIRST_CLAIM) {
            for &link in &own.claims[claim].links {
                self.is_claimed[own.links[link].signal] = sign > 0.0;
            }
        }
    }

    /// Fills `options` for a gene that is not counted, and gives their sum.
    fn weigh(&mut self, gene: usize) -> f64 {
        let (own, weights) = (&self.locus.genes[gene], &self.weights[gene]);
        let (mut by_position, mut by_qtls) = (1.0, 1.0);
        for (link, added) in own
            .links
            .iter()
            .zip(&weights.links)
            .filter(|one| !self.is_claimed[one.0.signal])
        {
            let inverse = self.totals[link.signal].recip();
            by_position *= 1.0 + added[0] * inverse;
            by_qtls *= 1.0 + (added[0] + added[1]) * inverse;
        }
        self.options.clone_from(&weights.options);
        self.options[BY_POSITION] *= by_position;
        self.options[BY_QTLS] *= by_qtls;
        for (weight, claim) in self.options[FIRST_CLAIM..].iter_mut().zip(&own.claims) {
            let acts = claim.kind != ClaimKind::Tagged;
            *weight *= if acts { by_position } else { 1.0 };
            for &link in &claim.links {
                let signal = own.links[link].signal;
                let otherwise = self.totals[signal] + f64::from(acts) * weights.links[link][0];
                *weight = if self.is_claimed[signal] {
                    0.0
                } else {
                    (*weight / otherwise).min(1e280)
                };
            }
        }
        self.options.iter().sum()
    }

    /// Lets one of a signal's acting genes give way to another or to none, or lets one more act.
    fn exchange(&mut self, signal: usize, random: &mut Stream) {
        let genes = &self.locus.signals[signal].genes;
        if genes.len() < 2 {
            return;
        }
        let acting = || {
            genes
                .iter()
                .copied()
                .filter(|&gene| self.state[gene] != APART)
        };
        let mut others = acting().count();
        if let Some(gene) = acting().nth(random.random_range(..=others)) {
            self.count(gene, -1.0);
            (self.state[gene], others) = (APART, others - 1);
        }
        // The chance of having chosen this place differs between the states with and without a gene in it.
        let mut rivals = std::mem::take(&mut self.rivals);
        rivals.clear();
        for &gene in genes {
            let is_free = self.state[gene] == APART;
            rivals.push(if is_free {
                self.weigh(gene) / self.options[APART] - 1.0
            } else {
                0.0
            });
        }
        rivals.push((others + 2) as f64 / (others + 1) as f64);
        if let Some(&gene) = genes.get(pick(
            &rivals,
            random.random::<f64>() * rivals.iter().sum::<f64>(),
        )) {
            self.weigh(gene);
            let acting = &self.options[BY_POSITION..];
            self.state[gene] =
                BY_POSITION + pick(acting, random.random::<f64>() * acting.iter().sum::<f64>());
            self.count(gene, 1.0);
        }
        self.rivals = rivals;
    }
}

/// The item at which the running sum of `weights` passes `target`, or else the last with weight.
fn pick(weights: &[f64], mut target: f64) -> usize {
    let mut last = 0;
    for (at, &weight) in weights.iter().enumerate().filter(|one| *one.1 > 0.0) {
        (last, target) = (at, target - weight);
        if target < 0.0 {
            break;
        }
    }
    last
}
