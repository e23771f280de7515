//! Gibbs sampling of one component's terms, by slots as in `subsets`.
//!
//! A step empties a slot and draws its content from nothing and all other terms at all scales, so a
//! gene gives way to a rival or to a direct effect in one step. A gene outside the model holds
//! positions drawn from their proposal (Carlin and Chib 1995), and one inside has them redrawn
//! given the outcome.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::Kind;
use super::priors::Counts;
use super::region::{Component, Gene};
use super::residuals::{Residuals, Score, Shape};
use crate::random::Stream;
use crate::simd::{Lanes, Simd};

/// Slots beyond one for each of the outcome's signals.
const SPARE_SLOTS: usize = 3;
/// Of one site.
const MAX_POSITIONS: usize = 8;
/// Rebuilding this often bounds the rounding error that updates pile up.
const SWEEPS_PER_REBUILD: u32 = 16;

/// A gene has three terms, of which one at most is in the model: itself, its hidden mediator, and
/// the direct effect of one variant from which several of its signals stem.
const GENE_TERMS: usize = 3;

/// The terms are numbered: the genes' by kind, then a direct effect at each column.
#[derive(Clone, Copy)]
struct Term {
    index: usize,
    scale: usize,
    /// The χ² that it added as it entered.
    explained: f64,
}

struct GeneState {
    shapes: Vec<Shape>,
    /// The position of each site, and the same as columns with signs.
    positions: Vec<usize>,
    support: Vec<(usize, f64)>,
    /// The positions' prior over their proposal.
    importance: f64,
    /// Its strongest site.
    main: usize,
}

/// Sums over sweeps.
#[derive(Clone, Copy, Default)]
pub struct Visits {
    pub causal: f64,
    /// Of its hidden mediator, or of a direct effect of its strongest site.
    pub other_route: f64,
}

pub struct Chain<'a> {
    component: &'a Component,
    background: f64,
    /// The χ² from which a term counts towards the priors.
    least_counted: f64,
    residuals: Residuals,
    genes: Vec<GeneState>,
    direct: Shape,
    /// For each column, the prior weight of the sites that may be there, and of those that are counted.
    site_weights: Vec<[f64; 2]>,
    slots: Vec<Option<Term>>,
    /// Whether each gene, by any of its terms, and then each column is in the model.
    is_used: Vec<bool>,
    scores: Vec<Score>,
    /// Of filling the open slot with each term at each scale, their sums, and that of no term.
    weights: Vec<Lanes>,
    sums: Vec<f64>,
    empty: f64,
    total: f64,
    sweeps: u32,
    pub visits: Vec<Visits>,
    pub explained: [f64; 4],
}

impl<'a> Chain<'a> {
    pub fn new(component: &'a Component, background: f64, least_counted: f64) -> Self {
        let (columns, genes) = (component.z.len(), &component.genes);
        let mut site_weights = vec![[0.0; 2]; columns];
        for site in &component.sites {
            for position in &site.positions {
                let weight = site.weight * position.prior;
                site_weights[position.column][0] += weight;
                site_weights[position.column][1] += weight * f64::from(site.is_counted);
            }
        }
        let max_support = genes
            .iter()
            .map(|gene| gene.sites.len())
            .fold(1, usize::max);
        let terms = GENE_TERMS * genes.len() + columns;
        Chain {
            component,
            background,
            least_counted,
            residuals: Residuals::new(columns, max_support),
            genes: genes.iter().map(GeneState::new).collect(),
            direct: Shape::new(DMatrix::identity(1, 1)),
            site_weights,
            slots: vec![None; component.outcome_signals + SPARE_SLOTS],
            is_used: vec![false; genes.len() + columns],
            scores: vec![Score::default(); terms],
            weights: vec![Lanes::ZERO; terms],
            sums: vec![0.0; terms],
            empty: 0.0,
            total: 0.0,
            sweeps: 0,
            visits: vec![Visits::default(); genes.len()],
            explained: [0.0; 4],
        }
    }

    /// Draws each slot once, and counts the terms that are then in the model.
    #[inline(always)]
    pub fn sweep(
        &mut self,
        simd: impl Simd,
        odds: &[Lanes; 4],
        is_kept: bool,
        counts: &mut Counts,
        random: &mut Stream,
    ) {
        if self.sweeps.is_multiple_of(SWEEPS_PER_REBUILD) {
            self.residuals.reset(self.component, self.background);
            for term in self.slots.clone().into_iter().flatten() {
                self.update(simd, term, 1.0);
            }
        }
        self.sweeps += 1;
        for gene in 0..self.genes.len() {
            if !self.is_used[gene] {
                self.propose_positions(gene, random);
            }
        }
        let mut is_current = false;
        for slot in 0..self.slots.len() {
            if let Some(term) = self.slots[slot].take() {
                self.update(simd, term, -1.0);
                self.redraw_positions(simd, term, odds, random);
                is_current = false;
            }
            if !is_current {
                self.weigh(simd, odds);
            }
            if is_kept {
                self.tally(odds);
            }
            self.slots[slot] = self.draw(random);
            is_current = self.slots[slot].is_none();
            if let Some(term) = self.slots[slot] {
                self.update(simd, term, 1.0);
            }
        }
        for term in self.slots.iter().flatten() {
            if let Some(kind) = self.counted_kind(term, odds, random) {
                counts.0[kind as usize].0[term.scale] +=
                    f64::from(term.explained >= self.least_counted);
                self.explained[kind as usize] += f64::from(is_kept) * term.explained;
            }
        }
    }

    /// A term's gene and which of its shapes it has, or else its column.
    #[inline(always)]
    fn locate(&self, index: usize) -> Result<(usize, usize), usize> {
        let genes = self.genes.len();
        match index.checked_sub(GENE_TERMS * genes) {
            Some(column) => Err(column),
            None => Ok((index % genes, index / genes)),
        }
    }

    #[inline(always)]
    fn update(&mut self, simd: impl Simd, term: Term, direction: f64) {
        let direct;
        let (support, shape, used) = match self.locate(term.index) {
            Ok((gene, kind)) => (
                &self.genes[gene].support[..],
                &self.genes[gene].shapes[kind],
                gene,
            ),
            Err(column) => {
                direct = [(column, 1.0)];
                (&direct[..], &self.direct, self.genes.len() + column)
            }
        };
        self.residuals
            .update(simd, support, shape, term.scale, direction);
        self.is_used[used] = direction > 0.0;
    }

    #[inline(always)]
    fn propose_positions(&mut self, gene: usize, random: &mut Stream) {
        for (at, &site) in self.component.genes[gene].sites.iter().enumerate() {
            let proposals = self.component.sites[site]
                .positions
                .iter()
                .map(|one| one.proposal);
            self.genes[gene].positions[at] = pick(proposals, random.random());
        }
        self.genes[gene].place(self.component, gene);
    }

    /// Gibbs steps for the sites of a gene that has just left its slot, given that it is in the model.
    #[inline(always)]
    fn redraw_positions(
        &mut self,
        simd: impl Simd,
        term: Term,
        odds: &[Lanes; 4],
        random: &mut Stream,
    ) {
        let Ok((gene, kind)) = self.locate(term.index) else {
            return;
        };
        let state = &mut self.genes[gene];
        let at = random.random_range(..state.positions.len());
        let positions = &self.component.sites[self.component.genes[gene].sites[at]].positions;
        let positions = &positions[..positions.len().min(MAX_POSITIONS)];
        let mut scores = [Score::default(); MAX_POSITIONS];
        if positions.len() == 1 {
            return;
        }
        for (position, score) in positions.iter().zip(&mut scores) {
            state.support[at] = (position.column, position.sign);
            *score = self
                .residuals
                .score(simd, &state.support, &state.shapes[kind]);
        }
        let mut sums = [0.0; MAX_POSITIONS];
        let top = largest_exponent(&scores[..positions.len()]);
        for ((position, score), sum) in positions.iter().zip(&scores).zip(&mut sums) {
            *sum = position.prior * (score.relative(simd, top) * odds[kind]).sum();
        }
        let weights = sums.into_iter();
        let total: f64 = weights.clone().sum();
        state.positions[at] = pick(weights, random.random::<f64>() * total);
        state.place(self.component, gene);
    }

    #[inline(always)]
    fn weigh(&mut self, simd: impl Simd, odds: &[Lanes; 4]) {
        let genes = self.genes.len();
        for (gene, state) in self.genes.iter().enumerate() {
            let Gene {
                weight, tag_weight, ..
            } = self.component.genes[gene];
            let priors = [1.0, 1.0, tag_weight].map(|own| own * weight * state.importance);
            for (kind, shape) in state.shapes.iter().enumerate() {
                let score = &mut self.scores[kind * genes + gene];
                *score = match self.is_used[gene] {
                    true => Score::default(),
                    false => self.residuals.score(simd, &state.support, shape),
                };
                score.factor *= Lanes::splat(priors[kind]) * odds[kind];
            }
        }
        for (column, score) in self.scores[GENE_TERMS * genes..].iter_mut().enumerate() {
            *score = match self.is_used[genes + column] {
                true => Score::default(),
                false => self.residuals.score_column(column),
            };
            let anywhere = Lanes::splat(self.component.multiplicities[column]);
            let at_site = odds[Kind::Eqtl as usize] * Lanes::splat(self.site_weights[column][0]);
            score.factor *= odds[Kind::Variant as usize].mul_add(simd, anywhere, at_site);
        }
        let top = largest_exponent(&self.scores);
        // A model has more arrangements in the slots than the next larger one, by this factor.
        let free_slots = self.slots.iter().filter(|slot| slot.is_none()).count();
        self.empty = free_slots as f64 * (-top).exp().max(1e-300);
        self.total = self.empty;
        for ((score, weights), sum) in self
            .scores
            .iter()
            .zip(&mut self.weights)
            .zip(&mut self.sums)
        {
            *weights = score.relative(simd, top);
            *sum = weights.sum();
            self.total += *sum;
        }
    }

    /// Adds the probabilities of entering the open slot, whose sum over slots is that of being in.
    #[inline(always)]
    fn tally(&mut self, odds: &[Lanes; 4]) {
        let (genes, share) = (self.genes.len(), self.total.recip());
        let (eqtl, variant) = (
            odds[Kind::Eqtl as usize].sum(),
            odds[Kind::Variant as usize].sum(),
        );
        for (gene, visits) in self.visits.iter_mut().enumerate() {
            visits.causal += self.sums[gene] * share;
            visits.other_route += (self.sums[genes + gene] + self.sums[2 * genes + gene]) * share;
            let site = &self.component.sites[self.genes[gene].main];
            for position in &site.positions {
                let column = position.column;
                let at_sites = eqtl * self.site_weights[column][0];
                let all = at_sites + variant * self.component.multiplicities[column];
                let entering = self.sums[GENE_TERMS * genes + column] * share;
                visits.other_route +=
                    entering * eqtl * site.weight * position.prior / all.max(1e-300);
            }
        }
    }

    #[inline(always)]
    fn draw(&self, random: &mut Stream) -> Option<Term> {
        let target = random.random::<f64>() * self.total - self.empty;
        let index = (target >= 0.0).then(|| pick(self.sums.iter().copied(), target))?;
        let scale = pick(
            self.weights[index].0.into_iter(),
            random.random::<f64>() * self.sums[index],
        );
        let explained = 2.0 * self.scores[index].exponent.0[scale];
        Some(Term {
            index,
            scale,
            explained,
        })
    }

    /// None for a term that another locus counts. A direct effect's kind is drawn.
    #[inline(always)]
    fn counted_kind(&self, term: &Term, odds: &[Lanes; 4], random: &mut Stream) -> Option<Kind> {
        let column = match self.locate(term.index) {
            Ok((gene, kind)) => {
                return self.component.genes[gene]
                    .is_reported
                    .then_some(super::KINDS[kind]);
            }
            Err(column) => column,
        };
        let of = |kind: Kind| odds[kind as usize].0[term.scale];
        let [all, counted] = self.site_weights[column].map(|weight| weight * of(Kind::Eqtl));
        let anywhere = self.component.multiplicities[column] * of(Kind::Variant);
        match random.random::<f64>() * (all + anywhere) {
            target if target < counted => Some(Kind::Eqtl),
            target if target < all => None,
            _ => Some(Kind::Variant),
        }
    }
}

impl GeneState {
    fn new(gene: &Gene) -> Self {
        let count = gene.sites.len();
        let moments = DMatrix::from_column_slice(count, count, &gene.moments);
        // A hidden mediator's effects are, in their sizes, halfway between equal and the gene's.
        let own = moments.diagonal() / moments.trace();
        let hidden = (own + DVector::repeat(count, 1.0 / count as f64)) / 2.0;
        let main = gene.sites[moments.diagonal().imax()];
        let tagged =
            moments.map_with_location(|a, b, m| m * f64::from(gene.is_tag[a] && gene.is_tag[b]));
        let mut shapes = vec![moments, DMatrix::from_diagonal(&hidden)];
        if gene.is_tag.iter().filter(|&&is_tag| is_tag).count() > 1 {
            shapes.push(tagged);
        }
        GeneState {
            main,
            shapes: shapes.into_iter().map(Shape::new).collect(),
            positions: vec![0; count],
            support: vec![(0, 1.0); count],
            importance: 1.0,
        }
    }

    #[inline(always)]
    fn place(&mut self, component: &Component, gene: usize) {
        self.importance = 1.0;
        for (at, &site) in component.genes[gene].sites.iter().enumerate() {
            let position = &component.sites[site].positions[self.positions[at]];
            self.support[at] = (position.column, position.sign);
            self.importance *= position.prior / position.proposal;
        }
    }
}

impl Score {
    /// The Bayes factors over the exponential of `top`.
    #[inline(always)]
    pub(super) fn relative(&self, simd: impl Simd, top: f64) -> Lanes {
        (self.exponent - Lanes::splat(top)).exp(simd) * self.factor
    }
}

#[inline(always)]
fn largest_exponent(scores: &[Score]) -> f64 {
    let mut top = Lanes::ZERO;
    for score in scores {
        top = score.exponent.max(top);
    }
    top.0.into_iter().fold(0.0, f64::max)
}

/// The item at which the running sum of `weights` passes `target`, or else the last with weight.
#[inline(always)]
pub fn pick(weights: impl Iterator<Item = f64>, mut target: f64) -> usize {
    let mut last = 0;
    for (at, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
        (last, target) = (at, target - weight);
        if target < 0.0 {
            break;
        }
    }
    last
}
