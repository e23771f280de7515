//! The posterior for an outcome without a signal, by importance sampling.
//!
//! Most outcomes of a phenome have no signal at a gene, and then the posterior is near the prior.
//! So models are drawn and factorised once for the gene, and each outcome only weighs them. Where
//! the weights are too uneven or p is small, the chain takes over.

use std::sync::LazyLock;

use rand::RngExt;

use super::candidates::Candidates;
use super::fitting::{Averaged, Posterior};
use super::neighbourhood::{Normal, pick};
use super::tilts::normal_tail;
use super::trace::Component;
use super::{Instruments, Region, Settings};
use crate::dispatch;
use crate::random::stream;
use crate::simd::{LANES, Lanes, Path, Simd};

/// The candidates are thinned to this many by their weights, so that little LD is read.
const SLOTS: usize = 64;
/// Each has a model in every lane.
const GROUPS: usize = 64;
/// With more, the prior's models are too large and too many to be sampled blindly.
const MAX_INSTRUMENTS: usize = 12;
/// A variant has a signal if its prior weight times exp(z²/2) is past this, or |z| past the ceiling.
const SIGNAL_ODDS: f64 = 4.0;
const MAX_Z: f64 = 4.75;
const MIN_P: f64 = 0.02;
/// Of ln p. The chain stops at 0.2 or more.
const MAX_ERROR: f64 = 0.15;

pub(crate) struct Bank {
    /// The slots' variants, then the instruments.
    variants: Vec<usize>,
    /// The share of each slot's weight that is its own variant's.
    own_shares: Vec<f64>,
    /// Row by row.
    among_instruments: Vec<f64>,
    groups: Vec<Group>,
    /// For each variant of the region, the z² that is a signal.
    limits: Vec<f64>,
    candidates: usize,
    none: f64,
    relative_variance: f64,
    path: Path,
}

/// Eight models of one size and scale, on columns of length 1.
struct Group {
    members: Vec<[u8; LANES]>,
    /// The Cholesky factor by rows, with the diagonal inverted, and then a row for each instrument.
    factor: Vec<Lanes>,
    /// The prior over the proposal, with the factor's determinant.
    log_weight: Lanes,
}

impl Bank {
    pub fn new(
        region: &impl Region,
        instruments: &Instruments,
        Settings { prior, effort }: &Settings,
        path: Path,
    ) -> Option<Self> {
        let (squares, count) = (region.squares(), instruments.variants.len());
        // Whoever asks for longer chains gets them.
        if count > MAX_INSTRUMENTS || effort.length > 1.0 {
            return None;
        }
        let candidates = Candidates::new(region, instruments, &vec![0.0; squares.len()], prior);
        let total: f64 = candidates.weights.iter().sum();
        let (mut variants, mut weights, mut own_shares) = (Vec::new(), Vec::new(), Vec::new());
        let mut limits = vec![MAX_Z * MAX_Z; squares.len()];
        let (step, mut reached) = (total / SLOTS as f64, 0.5);
        for (&variant, &weight) in candidates.variants.iter().zip(&candidates.weights) {
            let before = f64::floor(reached);
            reached += weight / step;
            let stands_for = (reached.floor() - before) * step;
            if stands_for > 0.0 {
                variants.push(variant);
                weights.push(stands_for);
                own_shares.push((weight / stands_for).min(1.0));
            }
            limits[variant] = limits[variant].min(2.0 * (SIGNAL_ODDS / weight.min(step)).ln());
        }
        variants.extend(&instruments.variants);
        let correlations = |&variant: &usize| {
            let row = region
                .products(variant, &variants)
                .into_iter()
                .zip(&variants);
            row.map(|(product, &other)| product / (squares[variant] * squares[other]).sqrt())
                .collect()
        };
        let r: Vec<Vec<f64>> = variants.iter().map(correlations).collect();
        if !r.iter().flatten().all(|r| r.is_finite()) {
            return None;
        }
        let slots = weights.len();

        // Sizes and scales are proposed by their prior, times what a variant's Bayes factor
        // tends to be without a signal. That guess affects only the precision.
        let (mut strata, mut of_size) = (Vec::new(), 1.0);
        for (size, growth) in (1..).zip(prior.growth(count)) {
            of_size *= growth * total / f64::from(size);
            for (&scale, share) in prior.scales.iter().zip(&prior.scale_shares) {
                let share = share / prior.scale_shares.iter().sum::<f64>();
                let typical = (1.6 / (1.0 + 0.3 * scale * scale).sqrt()).min(1.0);
                strata.push((size as usize, scale, of_size * share, typical.powi(size)));
            }
        }
        let proposal = strata.iter().map(|stratum| stratum.2 * stratum.3);
        let proposed: f64 = proposal.clone().sum();
        let random = &mut stream(0, 0);
        let draw = |group: usize| {
            let mut left = (group as f64 + 0.5) / GROUPS as f64 * proposed;
            let (size, scale, _, typical) = strata[pick(proposal.clone(), &mut left)?];
            let mut slot = |_| {
                let mut left = random.random::<f64>() * total;
                pick(weights.iter().copied(), &mut left).unwrap_or(0) as u8
            };
            let members: Vec<[u8; LANES]> =
                (0..size).map(|_| std::array::from_fn(&mut slot)).collect();
            // A slot that is drawn twice stands for two variants, as far as it stands for others.
            let distinct = Lanes::from_fn(|lane| {
                let repeated = (1..size)
                    .filter(|&i| members[..i].iter().any(|own| own[lane] == members[i][lane]));
                repeated
                    .map(|i| 1.0 - own_shares[usize::from(members[i][lane])])
                    .product()
            });
            let weight = distinct * Lanes::splat(proposed / typical / (GROUPS * LANES) as f64);
            let precision =
                |slot: usize| instruments.unit / (scale * scale * squares[variants[slot]]);
            Some(dispatch!(path, |simd| Group::new(
                simd, members, weight, &r, slots, precision
            )))
        };
        Some(Bank {
            groups: (0..GROUPS).filter_map(draw).collect(),
            among_instruments: r[slots..]
                .iter()
                .flat_map(|row| &row[slots..])
                .copied()
                .collect(),
            candidates: candidates.variants.len(),
            none: prior.none,
            relative_variance: instruments.relative_variance,
            variants,
            own_shares,
            limits,
            path,
        })
    }

    /// The bank, if an outcome with these χ² has no signal. It is not made for one that plainly has.
    pub fn if_quiet<'a>(
        bank: &'a LazyLock<Option<Self>, impl FnOnce() -> Option<Self>>,
        chi2: &[f64],
    ) -> Option<&'a Self> {
        // Without an early exit, these loops run in vector lanes.
        if chi2
            .iter()
            .fold(false, |any, &chi2| any | (chi2 > MAX_Z * MAX_Z))
        {
            return None;
        }
        let is_quiet = |bank: &&Self| {
            let limited = chi2.iter().zip(&bank.limits);
            !limited.fold(false, |any, (chi2, limit)| any | (chi2 > limit))
        };
        bank.as_ref().filter(is_quiet)
    }

    /// The variants whose z-scores `fit` takes. The instruments are last.
    pub fn variants(&self) -> &[usize] {
        &self.variants
    }

    /// `z` has noise of variance 1, and is NaN for an absent variant. `score` has the z-scores that
    /// an effect of 1 would add at the instruments, were they uncorrelated.
    pub fn fit(&self, z: &[f64], score: &[f64]) -> Option<Posterior> {
        let (of_slots, of_instruments) = z.split_at(self.own_shares.len());
        let dot = |first: &[f64], second: &[f64]| -> f64 {
            first.iter().zip(second).map(|(a, b)| a * b).sum()
        };
        let rows = self.among_instruments.chunks(score.len()).zip(score);
        let squares: f64 = rows.map(|(row, own)| own * dot(row, score)).sum();
        let score: Vec<f64> = score.iter().map(|own| own / squares.sqrt()).collect();
        let alone = dot(&score, of_instruments);
        // The weight of the absent variants goes to those that are there.
        let present = of_slots.iter().filter(|z| !z.is_nan()).count() as f64;
        let log_present = (present / of_slots.len() as f64).ln();

        let mut components = Vec::with_capacity(LANES * self.groups.len() + 1);
        let mut tails = Vec::with_capacity(self.groups.len());
        let (mut inclusion, mut solved) = (vec![0.0; of_slots.len()], Vec::new());
        dispatch!(self.path, |simd| for group in &self.groups {
            let (log_weight, mean, variance) =
                group.weigh(simd, of_slots, &score, alone, &mut solved);
            let shift = 0.5 * alone * alone + log_present * group.members.len() as f64;
            let weight = (log_weight - Lanes::splat(shift)).exp(simd);
            let usable = |of: Lanes| {
                Lanes::from_fn(|i| {
                    if log_weight.0[i] > -600.0 {
                        of.0[i]
                    } else {
                        0.0
                    }
                })
            };
            let weight = usable(weight);
            tails.push((
                weight,
                usable(normal_tail(simd, mean * variance.inverse_sqrt(simd))),
            ));
            for lane in (0..LANES).filter(|&lane| weight.0[lane] > 0.0) {
                let (mean, variance, weight) = (mean.0[lane], variance.0[lane], weight.0[lane]);
                let effect = Normal { mean, variance };
                components.push(Component { effect, weight });
                for members in &group.members {
                    inclusion[usize::from(members[lane])] += weight;
                }
            }
        });
        let pleiotropic: f64 = tails.iter().map(|(weight, _)| weight.sum()).sum();
        let total = 1.0 + pleiotropic;
        let own_tail = dispatch!(self.path, |simd| normal_tail(simd, Lanes::splat(alone))).0[0];
        let below: f64 = tails
            .iter()
            .map(|&(weight, tail)| (weight * tail).sum())
            .sum();
        let negative = (own_tail + below) / total;
        let gaps = tails
            .iter()
            .map(|&(weight, tail)| weight * (tail - Lanes::splat(negative)));
        let tail = negative.min(1.0 - negative);
        let error = gaps.map(|gap| (gap * gap).sum()).sum::<f64>().sqrt() / (total * tail);
        // NaN, as from an absent instrument, fails too.
        if !(2.0 * tail >= MIN_P && error <= MAX_ERROR) {
            return None;
        }
        components.push(Component {
            effect: Normal {
                mean: alone,
                variance: 1.0,
            },
            weight: 1.0,
        });
        let own = inclusion.iter().zip(&self.own_shares);
        let averaged = Averaged {
            components,
            tail: (negative, 1.0),
            error,
            pleiotropic: pleiotropic / total,
            inclusion: (self.variants.iter().copied())
                .zip(own.map(|(weight, share)| weight * share / pleiotropic))
                .collect(),
            candidates: self.candidates,
            steps: 0,
        };
        let units = squares.sqrt().recip();
        Some(averaged.summarise(self.none, self.relative_variance, units, self.path))
    }
}

impl Group {
    #[inline(always)]
    fn new(
        simd: impl Simd,
        members: Vec<[u8; LANES]>,
        weight: Lanes,
        r: &[Vec<f64>],
        slots: usize,
        precision: impl Fn(usize) -> f64,
    ) -> Self {
        let size = members.len();
        let instruments = (slots..r.len()).map(|instrument| [instrument as u8; LANES]);
        let rows: Vec<[u8; LANES]> = members.iter().copied().chain(instruments).collect();
        let mut factor = vec![Lanes::ZERO; rows.len() * size];
        let mut log_weight = Lanes::from_fn(|lane| weight.0[lane].ln());
        for (i, column) in members.iter().enumerate() {
            let precision = Lanes::from_fn(|lane| precision(column[lane].into()));
            for (j, row) in rows.iter().enumerate().skip(i) {
                let mut left =
                    Lanes::from_fn(|lane| r[usize::from(column[lane])][usize::from(row[lane])]);
                for earlier in 0..i {
                    left =
                        factor[i * size + earlier].mul_add(simd, -factor[j * size + earlier], left);
                }
                factor[j * size + i] = match j == i {
                    true => (left.max(Lanes::ZERO) + precision).inverse_sqrt(simd),
                    false => left * factor[i * size + i],
                };
            }
            let root = factor[i * size + i];
            log_weight += (root * root * precision).ln(simd) * Lanes::splat(0.5);
        }
        Group {
            members,
            factor,
            log_weight,
        }
    }

    /// Each model's log weight, and the mean and variance of the effect. The score has length 1,
    /// and `alone` is its z-score.
    #[inline(always)]
    fn weigh(
        &self,
        simd: impl Simd,
        z: &[f64],
        score: &[f64],
        alone: f64,
        solved: &mut Vec<Lanes>,
    ) -> (Lanes, Lanes, Lanes) {
        let size = self.members.len();
        let (triangle, instruments) = self.factor.split_at(size * size);
        let (mut explained, mut product, mut squares) =
            (Lanes::ZERO, Lanes::splat(alone), Lanes::ONE);
        solved.clear();
        for (i, (row, members)) in triangle.chunks(size).zip(&self.members).enumerate() {
            let mut left = Lanes::from_fn(|lane| z[usize::from(members[lane])]);
            for (entry, earlier) in row.iter().zip(solved.iter()) {
                left = entry.mul_add(simd, -*earlier, left);
            }
            let step = left * row[i];
            let mut loading = Lanes::ZERO;
            for (row, &own) in instruments.chunks(size).zip(score) {
                loading = row[i].mul_add(simd, Lanes::splat(own), loading);
            }
            explained = step.mul_add(simd, step, explained);
            product = loading.mul_add(simd, -step, product);
            squares = loading.mul_add(simd, -loading, squares);
            solved.push(step);
        }
        let variance = Lanes::ONE / squares.max(Lanes::splat(1e-12));
        let mean = product * variance;
        let twice = explained + product * mean + variance.ln(simd);
        (self.log_weight + twice * Lanes::splat(0.5), mean, variance)
    }
}
