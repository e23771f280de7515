//! One model's Cholesky factor, updated in place as columns enter and leave.

use std::ops::Range;

use super::powers::total;
use super::row_updates::{Rotation, Schur, plan_rotations};
use super::{Gram, Noise, Regression};
use crate::dispatch;
use crate::simd::{Lanes, Padded, Path, Simd};

/// Rebuilding this often bounds the rounding error that updates pile up, at no measurable cost.
const UPDATES_PER_REBUILD: u32 = 4096;

/// With A = X'X + diag(precision) and R'R = A[members, members], this holds W = R⁻ᵀ A[members, :].
/// R is W's member columns, and every neighbouring model follows from W in O(1).
pub struct Factor<'a, G> {
    regression: &'a Regression<G>,
    path: Path,
    /// The fixed columns, then the others in their order of entry.
    members: Vec<usize>,
    /// W, with spare rows after the members' own.
    rows: Vec<Padded>,
    /// z = R⁻ᵀ X'y
    response: Vec<f64>,
    /// The diagonal of the Schur complement: what the members leave of each column.
    variance: Padded,
    /// What the members leave of each column's product with y.
    residual: Padded,
    /// The fixed columns' share of the log weight, which is left out of every model's.
    log_base: f64,
    updates: u32,
    /// Space that the updates reuse.
    scratch: Vec<f64>,
    rotations: Vec<Rotation>,
}

impl<'a, G: Gram> Factor<'a, G> {
    /// The model of the fixed columns alone.
    pub fn new(regression: &'a Regression<G>, path: Path) -> Self {
        let mut factor = Factor {
            regression,
            path,
            members: regression.fixed.clone(),
            rows: Vec::new(),
            response: Vec::new(),
            variance: Padded::default(),
            residual: Padded::default(),
            log_base: 0.0,
            updates: 0,
            scratch: Vec::new(),
            rotations: Vec::new(),
        };
        factor.rebuild();
        factor.log_base = factor.log_weight();
        factor
    }

    pub fn regression(&self) -> &'a Regression<G> {
        self.regression
    }

    /// The fixed columns, then the chosen ones.
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    pub fn chosen(&self) -> &[usize] {
        &self.members[self.regression.fixed.len()..]
    }

    /// The Schur complement's diagonal. It is 0, to rounding, for members.
    pub fn variance(&self) -> &Padded {
        &self.variance
    }

    /// X'(y - Xθ) for columns outside the model.
    pub fn residual(&self) -> &Padded {
        &self.residual
    }

    /// O(members × columns)
    pub fn add(&mut self, column: usize) {
        debug_assert!(!self.members.contains(&column));
        if self.updates >= UPDATES_PER_REBUILD {
            self.rebuild();
        }
        self.updates += 1;
        dispatch!(self.path, |simd| self.append(simd, column));
    }

    /// O(later members × columns)
    pub fn remove(&mut self, column: usize) {
        let position = self.position(column);
        assert!(
            position >= self.regression.fixed.len(),
            "a fixed column cannot leave"
        );
        self.updates += 1;
        dispatch!(self.path, |simd| self.rotate_out(simd, position));
    }

    pub fn swap(&mut self, leaving: usize, entering: usize) {
        self.remove(leaving);
        self.add(entering);
    }

    /// Becomes the model of `chosen` by the fewest updates.
    pub fn move_to(&mut self, chosen: &[usize]) {
        while let Some(&leaving) = self
            .chosen()
            .iter()
            .rfind(|column| !chosen.contains(column))
        {
            self.remove(leaving);
        }
        for column in chosen {
            if !self.members.contains(column) {
                self.add(*column);
            }
        }
    }

    /// θ'Aθ, the sum of squares that the model explains.
    pub fn explained(&self) -> f64 {
        self.response.iter().map(|z| z * z).sum()
    }

    /// The log of the Bayes factor times the prior odds, against the fixed columns alone.
    pub fn log_weight(&self) -> f64 {
        self.log_penalty() + self.regression.noise.log_likelihood(self.explained())
    }

    /// The posterior mean of the members' coefficients.
    pub fn coefficients(&self) -> Vec<f64> {
        let mut theta = self.response.clone();
        self.back_substitute(&mut theta);
        theta
    }

    /// Writes the log weight of this model with each column added, and -∞ for its members.
    pub fn score_additions(&self, log_weights: &mut Padded) {
        dispatch!(self.path, |simd| self
            .score_lanes(simd, log_weights.lanes_mut()));
        for &member in &self.members {
            log_weights[member] = f64::NEG_INFINITY;
        }
    }

    /// Writes the weights of this model with each column added, and 0 for its members. Returns its
    /// own weight, or 0 unless `with_own`, and their sum. No weight overflows, nor do all vanish.
    pub fn weigh_additions(&self, with_own: bool, weights: &mut Padded) -> (f64, f64) {
        self.weigh_additions_except(0..0, with_own, weights)
    }

    /// As [`Self::weigh_additions`], with a weight of 0 for the `barred` columns.
    pub(super) fn weigh_additions_except(
        &self,
        barred: Range<usize>,
        with_own: bool,
        weights: &mut Padded,
    ) -> (f64, f64) {
        dispatch!(self.path, |simd| {
            if let Noise::Unknown {
                observations: observations @ 2..,
                yty,
            } = self.regression.noise
            {
                self.write_odds(simd, observations, yty, weights);
                weights[barred.clone()].fill(0.0);
                let total = total(weights);
                if (1e-200..1e200).contains(&total) {
                    return (f64::from(with_own), total);
                }
            }
            self.score_additions(weights);
            weights[barred].fill(f64::NEG_INFINITY);
            let own = if with_own {
                self.log_weight()
            } else {
                f64::MIN
            };
            let largest = weights.iter().copied().fold(own, f64::max);
            for weight in weights.lanes_mut() {
                *weight = (*weight - Lanes::splat(largest)).exp(simd);
            }
            ((own - largest).exp(), total(weights))
        })
    }

    /// Adds to `effects` the weighted sum of θ over this model, at `own_weight`, and over its
    /// additions, at `weights`. It costs one pass over W, however many additions there are.
    pub fn add_effects(&self, own_weight: f64, weights: &Padded, effects: &mut Padded) {
        let mut member_sums = vec![Lanes::ZERO; self.members.len()];
        let mut total = Lanes::ZERO;
        dispatch!(self.path, |simd| {
            for (at, effect) in effects.lanes_mut().iter_mut().enumerate() {
                let weight = weights.lanes()[at];
                let entering = weight * self.residual.lanes()[at] / self.pivot_variance(at);
                *effect += entering;
                total += weight;
                for (sum, row) in member_sums.iter_mut().zip(&self.rows) {
                    *sum = row.lanes()[at].mul_add(simd, entering, *sum);
                }
            }
        });
        let total = own_weight + total.sum();
        let shares = self.response.iter().zip(&member_sums);
        let mut theta: Vec<f64> = shares.map(|(z, taken)| z * total - taken.sum()).collect();
        self.back_substitute(&mut theta);
        for (&member, sum) in self.members.iter().zip(theta) {
            effects[member] += sum;
        }
    }

    /// Writes a member's coefficient in the regression of every column on the members, and returns
    /// its diagonal element v of A⁻¹. With c that coefficient, removing the member adds c²/v to a
    /// column's variance and cθ/v to its residual.
    pub fn loadings(&self, member: usize, loadings: &mut Padded) -> f64 {
        let position = self.position(member);
        let mut inverse = Vec::new();
        self.write_inverse_row(position, &mut inverse);
        loadings.lanes_mut().fill(Lanes::ZERO);
        dispatch!(self.path, |simd| {
            for (&entry, row) in inverse.iter().zip(&self.rows[position..]) {
                add_multiple(simd, loadings, entry, row);
            }
        });
        inverse.iter().map(|entry| entry * entry).sum()
    }

    fn position(&self, member: usize) -> usize {
        self.members
            .iter()
            .position(|&column| column == member)
            .expect("the column is a member")
    }

    /// The log weight without the likelihood.
    fn log_penalty(&self) -> f64 {
        let pivots = self
            .members
            .iter()
            .zip(&self.rows)
            .map(|(&column, row)| row[column].ln());
        let entries = self
            .chosen()
            .iter()
            .map(|&column| self.regression.log_entry[column]);
        entries.sum::<f64>() - pivots.sum::<f64>() - self.log_base
    }

    /// Solves R x = values.
    fn back_substitute(&self, values: &mut [f64]) {
        for i in (0..values.len()).rev() {
            let later = self.members[i + 1..].iter().zip(&values[i + 1..]);
            let taken: f64 = later
                .map(|(&column, value)| self.rows[i][column] * value)
                .sum();
            values[i] = (values[i] - taken) / self.rows[i][self.members[i]];
        }
    }

    /// A column keeps at least its prior precision. The floor also keeps members' lanes finite.
    #[inline(always)]
    fn pivot_variance(&self, at: usize) -> Lanes {
        let least = self.regression.precision.lanes()[at].max(Lanes::splat(1e-100));
        self.variance.lanes()[at].max(least)
    }

    fn rebuild(&mut self) {
        let Regression {
            gram,
            xty,
            precision,
            ..
        } = self.regression;
        self.variance = Padded::from_fn(xty.len(), 1.0, |j| gram.diagonal(j) + precision[j]);
        self.residual = xty.clone();
        self.response.clear();
        self.updates = 0;
        for column in std::mem::take(&mut self.members) {
            dispatch!(self.path, |simd| self.append(simd, column));
        }
    }

    #[inline(always)]
    fn append(&mut self, simd: impl Simd, column: usize) {
        let size = self.members.len();
        if self.rows.len() == size {
            self.rows.push(Padded::zeros(self.regression.columns()));
        }
        let (earlier, rest) = self.rows.split_at_mut(size);
        let row = &mut rest[0];
        self.regression.gram.write_row(column, row);
        let (mut left, mut response) = (row[column], self.regression.xty[column]);
        self.scratch.clear();
        for (other, z) in earlier.iter().zip(&self.response) {
            self.scratch.push(-other[column]);
            left -= other[column] * other[column];
            response -= other[column] * z;
        }
        let pivot = (left.max(0.0) + self.regression.precision[column]).sqrt();
        let response = response / pivot;
        let own = (self.variance[column], self.residual[column]);
        let mut schur = Schur {
            variance: &mut self.variance,
            residual: &mut self.residual,
            response,
        };
        schur.enter(simd, earlier, &self.scratch, pivot.recip(), row);
        // The pass knew nothing of the prior precision on the diagonal.
        row[column] = pivot;
        self.variance[column] = own.0 - pivot * pivot;
        self.residual[column] = own.1 - pivot * response;
        self.members.push(column);
        self.response.push(response);
    }

    /// Givens rotations carry the member's direction out of the rows and back into the Schur complement.
    #[inline(always)]
    fn rotate_out(&mut self, simd: impl Simd, position: usize) {
        let mut inverse = std::mem::take(&mut self.scratch);
        self.write_inverse_row(position, &mut inverse);
        let length = plan_rotations(&inverse, &mut self.rotations);
        let mut carried = inverse[0] * self.response[position];
        for (i, rotation) in (position..).zip(&self.rotations) {
            let next = self.response[i + 1];
            self.response[i] = rotation.keep * next + rotation.mix * carried;
            carried += rotation.carry * next;
        }
        let mut schur = Schur {
            variance: &mut self.variance,
            residual: &mut self.residual,
            response: carried / length,
        };
        let rows = &mut self.rows[position..self.members.len()];
        schur.leave(simd, rows, inverse[0], &self.rotations, length.recip());
        self.scratch = inverse;
        self.members.remove(position);
        self.response.pop();
    }

    /// Row `position` of R⁻¹ from its diagonal on, by forward substitution.
    #[inline(always)]
    fn write_inverse_row(&self, position: usize, inverse: &mut Vec<f64>) {
        inverse.clear();
        for (i, &column) in self.members.iter().enumerate().skip(position) {
            let mut left = f64::from(i == position);
            for (entry, row) in inverse.iter().zip(&self.rows[position..]) {
                left -= entry * row[column];
            }
            inverse.push(left * self.rows[i][column].recip());
        }
    }

    /// Writes each addition's weight over this model's. Powers cost a third as much as
    /// logarithms and an exponential, but may overflow.
    #[inline(always)]
    fn write_odds(&self, simd: impl Simd, observations: u32, yty: f64, odds: &mut Padded) {
        let rss = yty - self.explained();
        let mut first = 0;
        while first < odds.lanes().len() {
            let rest = &mut odds.lanes_mut()[first..];
            first += match rest.len() {
                ..=2 => self.write_odds_block::<2>(simd, observations, rss, first, rest),
                3..=4 => self.write_odds_block::<4>(simd, observations, rss, first, rest),
                _ => self.write_odds_block::<8>(simd, observations, rss, first, rest),
            };
        }
        for &member in &self.members {
            odds[member] = 0.0;
        }
    }

    /// Does N vectors, and returns N. Each stage goes over all of them, which hides its latency.
    #[inline(always)]
    fn write_odds_block<const N: usize>(
        &self,
        simd: impl Simd,
        observations: u32,
        rss: f64,
        first: usize,
        odds: &mut [Lanes],
    ) -> usize {
        let last = first + odds.len() - 1;
        let (mut ratios, mut roots) = ([Lanes::ZERO; N], [Lanes::ZERO; N]);
        // With v the variance, and u what the fit leaves of it, the odds are (v/u)^(n/2) / √v.
        for (i, (ratio, root)) in ratios.iter_mut().zip(&mut roots).enumerate() {
            let at = last.min(first + i);
            let (variance, residual) = (self.pivot_variance(at), self.residual.lanes()[at]);
            let left = residual.mul_add(simd, residual * Lanes::splat(-rss.recip()), variance);
            let left = left.max(Lanes::splat(1e-30));
            *ratio = variance / left;
            *root = if observations % 2 == 1 {
                left
            } else {
                variance
            };
        }
        for root in &mut roots {
            *root = root.inverse_sqrt(simd);
        }
        let likelihoods = Lanes::powers(ratios, observations / 2);
        let entries = &self.regression.entry.lanes()[first..];
        for (i, (odds, &entry)) in odds.iter_mut().zip(entries).take(N).enumerate() {
            *odds = entry * roots[i] * likelihoods[i];
        }
        N
    }

    #[inline(always)]
    fn score_lanes(&self, simd: impl Simd, log_weights: &mut [Lanes]) {
        let penalty = Lanes::splat(self.log_penalty());
        let explained = Lanes::splat(self.explained());
        for (at, log_weight) in log_weights.iter_mut().enumerate() {
            let (variance, residual) = (self.pivot_variance(at), self.residual.lanes()[at]);
            let explained = residual.mul_add(simd, residual / variance, explained);
            let likelihood = match self.regression.noise {
                Noise::Unknown { observations, yty } => {
                    let left = explained.mul_add(simd, Lanes::splat(-1.0 / yty), Lanes::ONE);
                    let left = left.max(Lanes::splat(f64::MIN_POSITIVE));
                    left.ln(simd) * Lanes::splat(-0.5 * f64::from(observations))
                }
                Noise::Known { variance } => explained * Lanes::splat(0.5 / variance),
            };
            let prior = penalty + self.regression.log_entry.lanes()[at];
            *log_weight = variance.ln(simd).mul_add(simd, Lanes::splat(-0.5), prior) + likelihood;
        }
    }
}

#[inline(always)]
fn add_multiple(simd: impl Simd, target: &mut Padded, scale: f64, source: &Padded) {
    for (target, source) in target.lanes_mut().iter_mut().zip(source.lanes()) {
        *target = source.mul_add(simd, Lanes::splat(scale), *target);
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::stream;
    use crate::subsets::testing::{Design, assert_close, direct_fit};

    #[test]
    fn a_million_updates_on_near_duplicates_leave_the_factor_right() {
        let regression = Design {
            columns: 20,
            correlation: 0.999_999,
            ..Design::STRONG
        }
        .build();
        for path in Path::available() {
            let mut factor = Factor::new(&regression, path);
            let mut random = stream(1, 0);
            for update in 1..=1_000_000 {
                let (column, size) = (random.random_range(0..20), factor.chosen().len());
                if factor.chosen().contains(&column) {
                    factor.remove(column);
                } else if size > 0 && random.random_bool(0.3) {
                    factor.swap(factor.chosen()[random.random_range(0..size)], column);
                } else {
                    factor.add(column);
                }
                if update % 10_000 == 0 {
                    let (log_weight, theta) = direct_fit(&regression, factor.chosen());
                    assert_close(&[factor.log_weight()], &[log_weight], 1e-7);
                    assert_close(&factor.coefficients(), &theta, 1e-8);
                }
            }
        }
    }

    #[test]
    fn additions_score_as_their_own_fits_with_either_noise_and_a_fixed_column() {
        let plain = Design::WEAK.build();
        for (path, noise) in Path::available()
            .into_iter()
            .flat_map(|path| [(path, plain.noise), (path, Noise::Known { variance: 1.3 })])
        {
            let mut precision = plain.precision.to_vec();
            precision[5] = 0.0;
            let (gram, odds) = (plain.gram.clone(), &plain.log_odds);
            let regression =
                Regression::new(gram, &plain.xty, noise, &precision, odds, &[5]).unwrap();
            let mut factor = Factor::new(&regression, path);
            factor.move_to(&[1, 2, 7]);
            factor.move_to(&[7, 3]);
            let mut scores = Padded::zeros(regression.columns());
            factor.score_additions(&mut scores);
            for (column, &score) in scores.iter().enumerate() {
                if [5, 7, 3].contains(&column) {
                    assert_eq!(score, f64::NEG_INFINITY);
                } else {
                    assert_close(
                        &[score],
                        &[direct_fit(&regression, &[7, 3, column]).0],
                        1e-10,
                    );
                }
            }
        }
    }

    #[test]
    fn loadings_predict_a_removal() {
        let regression = Design::WEAK.build();
        let mut factor = Factor::new(&regression, Path::chosen());
        factor.move_to(&[4, 0, 9]);
        let mut loadings = Padded::zeros(regression.columns());
        let inverse = factor.loadings(0, &mut loadings);
        let variance = factor.variance()[6] + loadings[6].powi(2) / inverse;
        let residual = factor.residual()[6] + loadings[6] * factor.coefficients()[1] / inverse;
        factor.remove(0);
        assert_close(
            &[variance, residual],
            &[factor.variance()[6], factor.residual()[6]],
            1e-10,
        );
    }
}
