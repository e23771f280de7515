//! One Markov chain over models: Gibbs sampling of slots.
//!
//! A model of at most K columns is held in K slots, each empty or holding a column. A step empties
//! one slot and draws its new content from nothing and all other columns at once. So a column gives
//! way to a correlated one in a single step, and each step yields the conditional probabilities of
//! all columns, which are summed in place of the draws. Each nuisance column adds a slot.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{Factor, Gram, Regression, Sizes};
use crate::dispatch;
use crate::random::Stream;
use crate::simd::{LANES, Lanes, Padded, Path, Simd};

/// Two unbiased estimates of each inclusion probability, times the sweeps that they cover.
#[derive(Clone)]
pub(super) struct Visits {
    /// The conditional probability of entering the open slot, summed over the slots. It is nearly
    /// exact for columns that compete for one signal.
    pub entries: Padded,
    /// The conditional probability of being in the model, averaged over the slots.
    pub stays: Padded,
}

impl Visits {
    fn new(columns: usize) -> Self {
        Visits {
            entries: Padded::zeros(columns),
            stays: Padded::zeros(columns),
        }
    }
}

/// Sums of conditional expectations over steps.
pub(crate) struct Moments {
    pub inclusion: Padded,
    pub effects: Padded,
    pub by_size: Vec<f64>,
}

impl Moments {
    pub fn new(columns: usize, sizes: Sizes) -> Self {
        Moments {
            inclusion: Padded::zeros(columns),
            effects: Padded::zeros(columns),
            by_size: vec![0.0; sizes.max + 2],
        }
    }
}

pub(crate) struct Chain<'a, G> {
    pub factor: Factor<'a, G>,
    sizes: Sizes,
    path: Path,
    random: Stream,
    slots: Vec<Option<usize>>,
    /// The weights of filling the open slot with each column, of leaving it empty, and their sum.
    weights: Padded,
    empty: f64,
    total: f64,
    /// The steps taken on these weights and not yet summed. At 0 the weights are out of date.
    steps: u32,
    /// `stays` holds the steps spent in the other slots, until `take_visits`.
    visits: Visits,
}

impl<'a, G: Gram> Chain<'a, G> {
    /// Starts from a random model of the largest size, and discards `burn_in` sweeps.
    pub fn new(
        regression: &'a Regression<G>,
        sizes: Sizes,
        burn_in: u64,
        mut random: Stream,
        path: Path,
    ) -> Self {
        let start: Vec<usize> = regression
            .candidates()
            .sample(&mut random, sizes.max)
            .copied()
            .collect();
        let mut chain = Chain::at(regression, sizes, &start, random, path);
        for sweep in 0..burn_in {
            // Full models find the columns that explain the outcome only together.
            let full = sweep < burn_in / 4;
            chain.sizes.min = if full { sizes.max } else { sizes.min };
            chain.sweep(None);
        }
        chain.take_visits();
        chain
    }

    /// Starts from a model of an allowed size.
    pub fn at(
        regression: &'a Regression<G>,
        sizes: Sizes,
        start: &[usize],
        random: Stream,
        path: Path,
    ) -> Self {
        let columns = regression.columns();
        let mut factor = Factor::new(regression, path);
        factor.move_to(start);
        let mut slots: Vec<_> = start.iter().copied().map(Some).collect();
        slots.resize(sizes.max + columns - regression.counted, None);
        Chain {
            factor,
            sizes,
            path,
            random,
            slots,
            weights: Padded::zeros(columns),
            empty: 0.0,
            total: 0.0,
            steps: 0,
            visits: Visits::new(columns),
        }
    }

    /// Draws each slot once.
    pub fn sweep(&mut self, mut moments: Option<&mut Moments>) {
        dispatch!(self.path, |simd| {
            for slot in 0..self.slots.len() {
                if let Some(member) = self.slots[slot].take() {
                    self.sum_steps(simd, &mut moments);
                    self.factor.remove(member);
                }
                if self.steps == 0 {
                    self.weigh();
                }
                self.steps += 1;
                let target = self.random.random::<f64>() * self.total - self.empty;
                if target >= 0.0 {
                    let column = self.pick(target);
                    self.sum_steps(simd, &mut moments);
                    self.factor.add(column);
                    self.slots[slot] = Some(column);
                }
            }
            self.sum_steps(simd, &mut moments);
        });
    }

    /// The sums since the last call.
    pub(super) fn take_visits(&mut self) -> Visits {
        let mut visits = std::mem::replace(&mut self.visits, Visits::new(self.weights.len()));
        let slots = self.slots.len().max(1) as f64;
        for (stay, entry) in visits.stays.iter_mut().zip(visits.entries.iter()) {
            *stay = (*stay + entry) / slots;
        }
        visits
    }

    #[inline(always)]
    fn size(&self) -> usize {
        let counted = self.factor.regression().counted;
        let members = self.factor.chosen().iter();
        members.filter(|&&member| member < counted).count()
    }

    #[inline(always)]
    fn weigh(&mut self) {
        let size = self.size();
        // A model has more arrangements in the slots than the next smaller one, by this factor.
        let free_slots = (self.slots.len() - self.factor.chosen().len()) as f64;
        let allowed = size >= self.sizes.min;
        let (counted, columns) = (self.factor.regression().counted, self.weights.len());
        let barred = match size {
            _ if !allowed => counted..columns,
            _ if size == self.sizes.max => 0..counted,
            _ => 0..0,
        };
        let (own, additions) =
            self.factor
                .weigh_additions_except(barred, allowed, &mut self.weights);
        self.empty = own * free_slots;
        self.total = self.empty + additions;
    }

    /// The column at which the running sum of the weights passes `target`.
    #[inline(always)]
    fn pick(&self, mut target: f64) -> usize {
        for (at, lane) in self.weights.lanes().iter().enumerate() {
            let sum = lane.sum();
            if target >= sum {
                target -= sum;
                continue;
            }
            for (i, weight) in lane.0.iter().enumerate() {
                target -= weight;
                if target < 0.0 {
                    return at * LANES + i;
                }
            }
        }
        // Rounding has carried the target past the end.
        let last = self.weights.iter().rposition(|&weight| weight > 0.0);
        last.expect("a column has weight, or the slot would have stayed empty")
    }

    #[inline(always)]
    fn sum_steps(&mut self, simd: impl Simd, moments: &mut Option<&mut Moments>) {
        if self.steps == 0 {
            return;
        }
        let steps = f64::from(std::mem::take(&mut self.steps));
        let scale = Lanes::splat(steps / self.total);
        let entries = self.visits.entries.lanes_mut().iter_mut();
        for (sum, weight) in entries.zip(self.weights.lanes()) {
            *sum = weight.mul_add(simd, scale, *sum);
        }
        for &member in self.factor.chosen() {
            self.visits.stays[member] += steps;
        }
        let Some(moments) = moments else { return };
        let inclusion = moments.inclusion.lanes_mut().iter_mut();
        for (sum, weight) in inclusion.zip(self.weights.lanes_mut()) {
            *weight *= scale;
            *sum += *weight;
        }
        for &member in self.factor.chosen() {
            moments.inclusion[member] += steps;
        }
        let (own, size) = (steps * self.empty / self.total, self.size());
        self.factor
            .add_effects(own, &self.weights, &mut moments.effects);
        let nuisances = &self.weights[self.factor.regression().counted..];
        let same_size = own + nuisances.iter().sum::<f64>();
        moments.by_size[size] += same_size;
        moments.by_size[size + 1] += steps - same_size;
    }
}
