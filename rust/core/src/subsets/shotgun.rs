//! Shotgun stochastic search (Hans, Dobra and West 2007).
//!
//! Every neighbour of a model is a *base*, or a base with one column added. The bases are the model
//! itself and the model less each member.

use rand::{Rng, RngExt};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Factor, Gram, Posterior, Regression, Sizes, Tally};
use crate::random::stream;
use crate::simd::{LANES, Lanes, Padded, Path};
use crate::{Control, Result, dispatch};

/// The most moves remembered at once, at 12 bytes each.
const MAX_REMEMBERED_MOVES: usize = 1 << 24;
const UNVISITED: u32 = u32::MAX;

/// The posterior, normalised over the distinct models scored in `iterations` moves.
pub fn shotgun<G: Gram>(
    regression: &Regression<G>,
    sizes: Sizes,
    iterations: u64,
    keep: usize,
    seed: u64,
    path: Path,
    control: &Control,
) -> Result<Posterior> {
    let sizes = sizes.within(regression.candidates().len())?;
    let mut search = Search::new(regression, sizes, keep, path);
    let mut random = stream(seed, 0);
    let start = search.greedy_start();
    let mut at = search.visit(start);
    for iteration in 1..iterations {
        let stop = &search.stops[at];
        let total = stop.cumulative[stop.cumulative.len() - 1];
        if total == 0.0 {
            break;
        }
        let target = random.random::<f64>() * total;
        let choice = stop.cumulative.partition_point(|&sum| sum <= target);
        at = match stop.destination[choice] {
            UNVISITED => {
                control.check()?;
                search.follow(at, choice)
            }
            known => known as usize,
        };
        if iteration % 1024 == 0 {
            control.advance(1024);
            control.check()?;
        }
    }
    Ok(search.tally.finish())
}

/// A visited model. The search mostly returns to a few, so their moves are kept.
struct Stop {
    chosen: Vec<usize>,
    /// For each member taken out, and then for none: each column added, and then none.
    cumulative: Vec<f64>,
    destination: Vec<u32>,
}

/// A set of columns, as the exclusive or of their random labels.
type Key = u128;

struct Search<'a, G> {
    factor: Factor<'a, G>,
    sizes: Sizes,
    path: Path,
    tally: Tally,
    labels: Vec<Key>,
    /// The bases scored so far. They tell which models were seen, without a record of each one.
    bases: FxHashSet<Key>,
    /// For a set of columns, the columns that make a scored base of it.
    completions: FxHashMap<Key, Vec<u32>>,
    stops: Vec<Stop>,
    stop_of: FxHashMap<Key, usize>,
    remembered_moves: usize,
    scores: Padded,
}

impl<'a, G: Gram> Search<'a, G> {
    fn new(regression: &'a Regression<G>, sizes: Sizes, keep: usize, path: Path) -> Self {
        let columns = regression.columns();
        let mut random = stream(0, 0);
        let label = |_| Key::from(random.next_u64()) << 64 | Key::from(random.next_u64());
        Search {
            factor: Factor::new(regression, path),
            sizes,
            path,
            tally: Tally::new(columns, sizes, keep),
            labels: (0..columns).map(label).collect(),
            bases: FxHashSet::default(),
            completions: FxHashMap::default(),
            stops: Vec::new(),
            stop_of: FxHashMap::default(),
            remembered_moves: 0,
            scores: Padded::zeros(columns),
        }
    }

    fn key(&self, columns: &[usize]) -> Key {
        columns
            .iter()
            .fold(0, |key, &column| key ^ self.labels[column])
    }

    fn greedy_start(&mut self) -> Vec<usize> {
        for _ in 0..self.sizes.min {
            self.factor.score_additions(&mut self.scores);
            let columns = 0..self.scores.len();
            let best = columns.max_by(|&a, &b| self.scores[a].total_cmp(&self.scores[b]));
            self.factor
                .add(best.expect("there are at least as many columns as the least size"));
        }
        self.factor.chosen().to_vec()
    }

    fn follow(&mut self, from: usize, choice: usize) -> usize {
        let columns = self.labels.len();
        let (leaving, entering) = (choice / (columns + 1), choice % (columns + 1));
        let mut chosen = self.stops[from].chosen.clone();
        if leaving < chosen.len() {
            chosen.remove(leaving);
        }
        chosen.extend((entering < columns).then_some(entering));
        if self.remembered_moves > MAX_REMEMBERED_MOVES {
            self.stops.clear();
            self.stop_of.clear();
            self.remembered_moves = 0;
            return self.visit(chosen);
        }
        let to = self.visit(chosen);
        self.stops[from].destination[choice] = to as u32;
        to
    }

    fn visit(&mut self, mut chosen: Vec<usize>) -> usize {
        let key = self.key(&chosen);
        if let Some(&known) = self.stop_of.get(&key) {
            return known;
        }
        chosen.sort_unstable();
        self.factor.move_to(&chosen);
        let moves_per_base = self.labels.len() + 1;
        let mut moves = vec![f64::NEG_INFINITY; (chosen.len() + 1) * moves_per_base];
        let mut by_base = moves.chunks_exact_mut(moves_per_base);
        for (&member, moves) in chosen.iter().zip(&mut by_base) {
            self.factor.remove(member);
            self.score_base(key ^ self.labels[member], moves);
            moves[member] = f64::NEG_INFINITY;
            self.factor.add(member);
        }
        // A model at the size limit has no additions, and was itself scored as one.
        if chosen.len() < self.sizes.max || chosen.is_empty() {
            let moves = by_base.next().expect("one base takes out no member");
            self.score_base(key, moves);
            moves[moves_per_base - 1] = f64::NEG_INFINITY;
        }
        accumulate_weights(self.path, &mut moves);
        self.remembered_moves += moves.len();
        self.stop_of.insert(key, self.stops.len());
        self.stops.push(Stop {
            chosen,
            destination: vec![UNVISITED; moves.len()],
            cumulative: moves,
        });
        self.stops.len() - 1
    }

    /// Writes the log weights of the factor's additions and then its own, and tallies the new ones.
    fn score_base(&mut self, key: Key, moves: &mut [f64]) {
        let size = self.factor.chosen().len();
        let unseen = f64::NEG_INFINITY;
        let mut own = if self.sizes.contains(size) {
            self.factor.log_weight()
        } else {
            unseen
        };
        if size < self.sizes.max {
            self.factor.score_additions(&mut self.scores);
        } else {
            self.scores.lanes_mut().fill(Lanes::splat(unseen));
        }
        moves[..self.scores.len()].copy_from_slice(&self.scores);
        moves[self.scores.len()] = own;
        if !self.bases.insert(key) {
            return;
        }
        for &column in self.completions.get(&key).into_iter().flatten() {
            self.scores[column as usize] = unseen;
        }
        for &member in self.factor.chosen() {
            let rest = key ^ self.labels[member];
            if self.bases.contains(&rest) {
                own = unseen;
            }
            let completions = self.completions.entry(rest).or_default();
            for &column in completions.iter() {
                self.scores[column as usize] = unseen;
            }
            completions.push(member as u32);
        }
        self.tally
            .count(self.path, &self.factor, own, &mut self.scores);
    }
}

/// Turns log weights into the running sum of their weights, on any scale.
fn accumulate_weights(path: Path, moves: &mut Vec<f64>) {
    let count = moves.len();
    moves.reserve_exact(count.next_multiple_of(LANES) - count);
    moves.resize(count.next_multiple_of(LANES), f64::NEG_INFINITY);
    let (blocks, _) = moves.as_chunks_mut::<LANES>();
    dispatch!(path, |simd| {
        let largest = blocks.iter().fold(Lanes::splat(f64::MIN), |most, block| {
            most.max(Lanes(*block))
        });
        let largest = Lanes::splat(largest.0.into_iter().fold(f64::MIN, f64::max));
        for block in blocks.iter_mut() {
            *block = (Lanes(*block) - largest).exp(simd).0;
        }
    });
    moves.truncate(count);
    let mut sum = 0.0;
    for weight in moves {
        sum += *weight;
        *weight = sum;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subsets::testing::{Design, assert_close, assert_same_posterior, direct_posterior};

    #[test]
    fn a_search_that_sees_every_model_counts_each_once() {
        let regression = Design {
            columns: 7,
            r_squared: 0.02,
            ..Design::WEAK
        }
        .build();
        // These odds offset the cost of a column, so that the search roams over all sizes.
        let Regression {
            gram,
            xty,
            noise,
            precision,
            ..
        } = regression;
        let regression = Regression::new(gram, &xty, noise, &precision, &[1.0; 7], &[]).unwrap();
        for path in Path::available() {
            for (min, max) in [(0, 0), (0, 1), (1, 3), (0, 4), (2, 2), (5, 7), (7, 7)] {
                let sizes = Sizes { min, max };
                let found = shotgun(&regression, sizes, 200_000, 9, 1, path, &Control::default());
                assert_same_posterior(
                    &found.unwrap(),
                    &direct_posterior(&regression, sizes, 9),
                    1e-11,
                );
            }
        }
    }

    #[test]
    fn a_strong_signal_does_not_overflow() {
        let (regression, sizes) = (Design::STRONG.build(), Sizes { min: 0, max: 11 });
        let found = shotgun(
            &regression,
            sizes,
            20_000,
            5,
            1,
            Path::chosen(),
            &Control::default(),
        );
        assert_close(
            &found.unwrap().inclusion,
            &direct_posterior(&regression, sizes, 5).inclusion,
            1e-4,
        );
    }
}
