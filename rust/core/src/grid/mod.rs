//! Colocalisation of one exposure with many outcomes, with a region's variants in vector lanes.

use crate::dispatch;
use crate::simd::{LANES, Lanes, Path, Simd};

/// Statistics within this share of the largest tie with it, and the first of them leads.
const TIE: f64 = 1e-9;
/// A product of two weights underflows if it is much further than this below their largest.
const MAX_LOG_RANGE: f64 = 600.0;

/// The sums of Bayes factors behind the five hypotheses, for one pair of signals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PairSums {
    /// Logs of the sums over the first trait's variants, the second's, distinct pairs and shared variants.
    pub logs: [f64; 4],
    /// How many variants both traits have.
    pub variants: usize,
    pub best_shared: usize,
    /// Its share of the sum over shared variants.
    pub best_share: f64,
}

/// Writes Wakefield's log Bayes factor of each of the ascending `variants`, and NaN where an effect
/// is absent. Returns the place among them of the largest |z|.
pub fn log_bayes_factors(
    path: Path,
    (beta, se): (&[f64], &[f64]),
    variants: &[usize],
    prior_sd: f64,
    log_bf: &mut [f64],
) -> usize {
    let (scale, mut largest) = (Lanes::splat(prior_sd.recip()), Lanes::ZERO);
    // Short loops let the processor overlap their long chains of dependent steps.
    let mut steps = vec![[Lanes::ZERO; 2]; variants.len().div_ceil(LANES)];
    dispatch!(path, |simd| {
        for (places, [chi_square, variance]) in variants.chunks(LANES).zip(&mut steps) {
            let error = gathered(se, places);
            let z = gathered(beta, places) / error;
            (*chi_square, *variance) = (z * z, (error * scale) * (error * scale));
            largest = chi_square.max(largest);
        }
        for (&[chi_square, variance], out) in steps.iter().zip(log_bf.chunks_mut(LANES)) {
            let signal_share = Lanes::ONE / (Lanes::ONE + variance);
            let log_noise_share = (variance * signal_share).ln(simd);
            let value = Lanes::splat(0.5) * chi_square.mul_add(simd, signal_share, log_noise_share);
            match out.first_chunk_mut() {
                Some(whole) => *whole = value.0,
                None => out.copy_from_slice(&value.0[..out.len()]),
            }
        }
    });
    let least = greatest(largest) * (1.0 - 2.0 * TIE);
    first_from(steps.iter().map(|step| step[0]), least)
}

/// A trait's SD from its standard errors, as coloc estimates it, and the sample size that they imply
/// if that SD is 1. The rows are its effects, standard errors, allele frequencies and sample sizes.
/// Both results are NaN if a frequency is unknown, and the first if a sample size is.
pub fn trait_scale(path: Path, rows: [&[f64]; 4]) -> [f64; 2] {
    // Precisions are relative to the first, so that no unit overflows in their squares.
    let first = rows[0].iter().position(|beta| !beta.is_nan());
    let unit = first.map_or(f64::NAN, |at| rows[1][at]);
    let [beta, se, frequencies, sizes] = rows.map(Chunks::new);
    let [mut weighted, mut squares, mut precisions, mut spreads] = [Lanes::ZERO; 4];
    dispatch!(path, |simd| for chunk in 0..beta.len() {
        let effect = beta.at(chunk);
        let present =
            |of: Lanes| Lanes::from_fn(|i| if effect.0[i].is_nan() { 0.0 } else { of.0[i] });
        let known = |of: Lanes, least: f64| {
            Lanes::from_fn(|i| if of.0[i] > least { of.0[i] } else { f64::NAN })
        };
        let (root, frequency) = (Lanes::splat(unit) / se.at(chunk), frequencies.at(chunk));
        let precision = present(root * root);
        let spread = present(known(
            (frequency + frequency) * (Lanes::ONE - frequency),
            0.0,
        ));
        let people = present(known(sizes.at(chunk), 1.0));
        weighted = (precision * spread).mul_add(simd, people, weighted);
        squares = precision.mul_add(simd, precision, squares);
        precisions += precision;
        spreads += spread;
    });
    [
        unit * (weighted.sum() / squares.sum()).sqrt(),
        precisions.sum() / spreads.sum() / unit / unit,
    ]
}

/// A signal that is compared with many others.
pub struct Weighted<'a> {
    log_bf: &'a [f64],
    top: f64,
    /// Its Bayes factors over the largest.
    weights: Vec<Lanes>,
}

impl<'a> Weighted<'a> {
    pub fn new(path: Path, log_bf: &'a [f64]) -> Self {
        let top = log_bf.iter().copied().fold(f64::MIN, f64::max);
        let weights = dispatch!(path, |simd| weights_under(simd, log_bf, top));
        Weighted {
            log_bf,
            top,
            weights,
        }
    }
}

#[inline(always)]
fn weights_under(simd: impl Simd, log_bf: &[f64], top: f64) -> Vec<Lanes> {
    let log_bf = Chunks::new(log_bf);
    let mut weights = vec![Lanes::ZERO; log_bf.len()];
    for (chunk, weight) in weights.iter_mut().enumerate() {
        // Those above `top` are not used, and must not overflow.
        let below = Lanes::ZERO.max(Lanes::splat(top) - log_bf.at(chunk));
        *weight = (-below).exp(simd);
    }
    weights
}

/// A log Bayes factor is NaN where the trait lacks the variant, and -∞ where the variant is masked.
/// A masked variant counts for `masked_log_bf` alone or shared, and for 1 in a distinct pair.
pub fn pair_sums(path: Path, first: &Weighted, second: &[f64], masked_log_bf: f64) -> PairSums {
    dispatch!(path, |simd| sums(simd, first, second, masked_log_bf))
}

#[inline(always)]
fn sums(simd: impl Simd, weighted: &Weighted, second: &[f64], masked_log_bf: f64) -> PairSums {
    let first = weighted.log_bf;
    let pair = Pair([first, second].map(Chunks::new));
    let mut largest = [Lanes::splat(f64::MIN); 3];
    let [mut present, mut open_both] = [Lanes::ZERO; 2];
    for chunk in 0..pair.chunks() {
        let (a, b, gate) = pair.at(chunk);
        largest = [
            a.max(largest[0]),
            b.max(largest[1]),
            (a + b).max(largest[2]),
        ];
        present += is_finite(gate);
        open_both += is_finite(a + b);
    }
    let [top_a, top_b, top_shared] = largest.map(greatest);
    let (count, open_both) = (present.sum(), open_both.sum());
    // If the second trait lacks the first's lead, what is left could underflow beside it.
    let reweighted;
    let weights = if top_a == weighted.top {
        &weighted.weights
    } else {
        reweighted = weights_under(simd, first, top_a);
        &reweighted
    };
    // Each variant is paired with the earlier ones of its lane. Taking the shared variants off the
    // product of the two sums would lose all precision under a strong shared signal.
    let [mut sum_a, mut sum_b, mut shared, mut distinct] = [Lanes::ZERO; 4];
    for (chunk, &weight) in weights.iter().enumerate() {
        let (_, b, gate) = pair.at(chunk);
        let a = (weight + gate).max(Lanes::ZERO);
        let b = (b - Lanes::splat(top_b)).exp(simd);
        distinct += a.mul_add(simd, sum_b, b * sum_a);
        shared = a.mul_add(simd, b, shared);
        sum_a += a;
        sum_b += b;
    }
    let mut log_shared = top_a + top_b + shared.sum().ln();
    if top_a + top_b - top_shared > MAX_LOG_RANGE {
        shared = Lanes::ZERO;
        for chunk in 0..pair.chunks() {
            let (a, b, _) = pair.at(chunk);
            shared += (a + b - Lanes::splat(top_shared)).exp(simd);
        }
        log_shared = top_shared + shared.sum().ln();
    }
    let (mut distinct, mut total_a, mut total_b) = (distinct.sum(), 0.0, 0.0);
    for (a, b) in sum_a.0.into_iter().zip(sum_b.0) {
        distinct += a * total_b + b * total_a;
        total_a += a;
        total_b += b;
    }
    let both = || first.iter().zip(second);
    let open = |own: &[f64]| match open_both == count {
        true => count,
        false => (both().zip(own))
            .filter(|((a, b), own)| !(*a + *b).is_nan() && own.is_finite())
            .count() as f64,
    };
    let (open_a, open_b) = (open(first), open(second));
    let masked_pairs = count * (count - 1.0) - (open_a * open_b - open_both);
    let with_masked = |log: f64, open: f64| log_add(log, masked_log_bf + (count - open).ln());
    let log_shared = with_masked(log_shared, open_both);
    let together = (0..pair.chunks()).map(|chunk| pair.0[0].at(chunk) + pair.0[1].at(chunk));
    PairSums {
        logs: [
            with_masked(top_a + total_a.ln(), open_a),
            with_masked(top_b + total_b.ln(), open_b),
            log_add(top_a + top_b + distinct.ln(), masked_pairs.ln()),
            log_shared,
        ],
        variants: count as usize,
        best_shared: first_from(together, top_shared - TIE),
        best_share: (top_shared - log_shared).exp(),
    }
}

/// A row, eight variants at a time, and then NaN.
struct Chunks<'a> {
    whole: &'a [[f64; LANES]],
    last: [f64; LANES],
}

impl<'a> Chunks<'a> {
    fn new(row: &'a [f64]) -> Self {
        let (whole, rest) = row.as_chunks();
        let last = std::array::from_fn(|i| rest.get(i).copied().unwrap_or(f64::NAN));
        Chunks { whole, last }
    }

    fn len(&self) -> usize {
        self.whole.len() + 1
    }

    #[inline(always)]
    fn at(&self, chunk: usize) -> Lanes {
        Lanes(*self.whole.get(chunk).unwrap_or(&self.last))
    }
}

/// Two signals' log Bayes factors.
struct Pair<'a>([Chunks<'a>; 2]);

impl Pair<'_> {
    fn chunks(&self) -> usize {
        self.0[0].len()
    }

    /// Both are NaN where either trait lacks the variant, and so is the gate, which is otherwise 0.
    /// `Lanes::max` and `Lanes::exp` pass over a NaN.
    #[inline(always)]
    fn at(&self, chunk: usize) -> (Lanes, Lanes, Lanes) {
        let (a, b) = (self.0[0].at(chunk), self.0[1].at(chunk));
        let gate = Lanes::ZERO.max(a + b) * Lanes::ZERO;
        (a + gate, b + gate, gate)
    }
}

/// The values at up to eight ascending places. The last is repeated.
#[inline(always)]
fn gathered(values: &[f64], places: &[usize]) -> Lanes {
    let is_run = places.len() == LANES && places[LANES - 1] == places[0] + LANES - 1;
    match values[places[0]..].first_chunk() {
        Some(&run) if is_run => Lanes(run),
        _ => Lanes::from_fn(|lane| values[places[lane.min(places.len() - 1)]]),
    }
}

/// The place of the first value that reaches `least`, or else 0.
#[inline(always)]
fn first_from(chunks: impl Iterator<Item = Lanes>, least: f64) -> usize {
    let below = Lanes::splat(least.next_down());
    let found = chunks.enumerate().find(|(_, chunk)| chunk.any_above(below));
    found.map_or(0, |(at, chunk)| {
        at * LANES
            + chunk
                .0
                .iter()
                .position(|&value| value >= least)
                .unwrap_or(0)
    })
}

/// 1 or 0.
#[inline(always)]
fn is_finite(values: Lanes) -> Lanes {
    (values * Lanes::ZERO + Lanes::ONE).max(Lanes::ZERO)
}

fn greatest(values: Lanes) -> f64 {
    values.0.into_iter().fold(f64::MIN, f64::max)
}

fn log_add(a: f64, b: f64) -> f64 {
    match a.max(b) {
        f64::NEG_INFINITY => f64::NEG_INFINITY,
        larger => larger + (a.min(b) - larger).exp().ln_1p(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MASKED: f64 = -1.1;

    /// The four sums, pair by pair.
    fn by_definition(first: &[f64], second: &[f64]) -> [f64; 4] {
        let both = first
            .iter()
            .zip(second)
            .filter(|(a, b)| !(*a + *b).is_nan());
        let both: Vec<_> = both.collect();
        let or = |log: f64, masked: f64| if log.is_finite() { log } else { masked }.exp();
        let mut sums = [0.0; 4];
        for (i, (a, b)) in both.iter().enumerate() {
            sums[0] += or(**a, MASKED);
            sums[1] += or(**b, MASKED);
            sums[3] += or(*a + *b, MASKED);
            let others = both.iter().enumerate().filter(|(j, _)| i != *j);
            sums[2] += others.map(|(_, (_, b))| or(*a + *b, 0.0)).sum::<f64>();
        }
        sums.map(f64::ln)
    }

    #[test]
    fn every_path_matches_the_definition_with_absent_and_masked_variants() {
        let logs = |length: usize, absent: usize, masked: usize| -> Vec<f64> {
            let log = |i: usize| match i {
                1 => 150.0,
                _ if i % absent == 2 => f64::NAN,
                _ if i % masked == 3 => f64::NEG_INFINITY,
                _ => 5.0 * ((i * absent) as f64).sin(),
            };
            (0..length).map(log).collect()
        };
        for path in Path::available() {
            for (length, masked) in (2..40).flat_map(|length| [(length, 5), (length, 3)]) {
                let (first, second) = (logs(length, 7, masked), logs(length, 11, 2 * masked - 3));
                let found = pair_sums(path, &Weighted::new(path, &first), &second, MASKED);
                for (found, expected) in found.logs.iter().zip(by_definition(&first, &second)) {
                    assert!((found - expected).abs() < 1e-12, "{found} {expected}");
                }
                assert_eq!(found.best_shared, 1);
            }
        }
    }

    #[test]
    fn strong_signals_at_two_variants_keep_their_shared_sum() {
        for path in Path::available() {
            let first = Weighted::new(path, &[2000.0, 5.0, 0.0]);
            let found = pair_sums(path, &first, &[3.0, 0.0, 1500.0], MASKED);
            assert_eq!(found.logs, [2000.0, 1500.0, 3500.0, 2003.0]);
            let without_lead = pair_sums(path, &first, &[f64::NAN, 0.0, 1500.0], MASKED);
            assert_eq!(without_lead.logs[2..], [1505.0, 1500.0]);
        }
    }

    #[test]
    fn every_path_gives_wakefields_factors_at_the_chosen_variants() {
        let mut beta: Vec<f64> = (0..30).map(|i| f64::from(i).sin()).collect();
        let se: Vec<f64> = (0..30).map(|i| 0.1 + f64::from(i) / 100.0).collect();
        beta[4] = f64::NAN;
        let variants: Vec<usize> = (0..30).step_by(2).collect();
        for path in Path::available() {
            let mut found = vec![0.0; variants.len()];
            let lead = log_bayes_factors(path, (&beta, &se), &variants, 0.15, &mut found);
            assert_eq!(lead, 1);
            for (&variant, found) in variants.iter().zip(found) {
                let share = 0.0225 / (0.0225 + se[variant].powi(2));
                let z = beta[variant] / se[variant];
                let expected = 0.5 * ((1.0 - share).ln() + share * z * z);
                assert!((found - expected).abs() < 1e-12 || variant == 4 && found.is_nan());
            }
        }
    }
}
