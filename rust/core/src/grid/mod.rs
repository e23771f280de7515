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

/// Writes Wakefield's log Bayes factor of each of `variants`, and NaN where an effect is absent.
/// Returns the place among them of the largest |z|.
pub fn log_bayes_factors(
    path: Path,
    (beta, se): (&[f64], &[f64]),
    variants: &[usize],
    prior_sd: f64,
    log_bf: &mut [f64],
) -> usize {
    let chi_square = |variant: usize| (beta[variant] / se[variant]).powi(2);
    let mut largest = Lanes::ZERO;
    dispatch!(path, |simd| {
        for (places, out) in variants.chunks(LANES).zip(log_bf.chunks_mut(LANES)) {
            let place = |lane: usize| places[lane.min(places.len() - 1)];
            let precision = Lanes::ONE / Lanes::from_fn(|lane| se[place(lane)]);
            let z = Lanes::from_fn(|lane| beta[place(lane)]) * precision;
            let prior_z = Lanes::splat(prior_sd) * precision;
            let (squared, ratio) = (z * z, prior_z * prior_z);
            let spread = Lanes::ONE + ratio;
            let value = Lanes::splat(0.5) * (squared * ratio / spread - spread.ln(simd));
            largest = squared.max(largest);
            match out.first_chunk_mut() {
                Some(whole) => *whole = value.0,
                None => out.copy_from_slice(&value.0[..places.len()]),
            }
        }
    });
    let least = greatest(largest) * (1.0 - 2.0 * TIE);
    let leads = |&variant: &usize| chi_square(variant) >= least;
    variants.iter().position(leads).unwrap_or(0)
}

/// A trait's SD from its standard errors, as coloc estimates it, and the sample size that they imply
/// if that SD is 1. Each variant has a standard error, an allele frequency and a sample size.
/// Both results are NaN if a frequency is unknown, and the first if a sample size is.
pub fn trait_scale(variants: impl Iterator<Item = [f64; 3]>) -> [f64; 2] {
    let mut variants = variants.peekable();
    // Precisions are relative to the first, so that no unit overflows in their squares.
    let unit = variants.peek().map_or(f64::NAN, |[se, ..]| *se);
    let [mut weighted, mut squares, mut precisions, mut spreads] = [0.0; 4];
    for [se, frequency, people] in variants {
        let precision = (unit / se).powi(2);
        let spread = 2.0 * frequency * (1.0 - frequency);
        let spread = if spread > 0.0 { spread } else { f64::NAN };
        weighted += precision * spread * if people > 1.0 { people } else { f64::NAN };
        squares += precision * precision;
        precisions += precision;
        spreads += spread;
    }
    [
        unit * (weighted / squares).sqrt(),
        precisions / spreads / unit / unit,
    ]
}

/// A log Bayes factor is NaN where the trait lacks the variant, and -∞ where the variant is masked.
/// A masked variant counts for `masked_log_bf` alone or shared, and for 1 in a distinct pair.
pub fn pair_sums(path: Path, first: &[f64], second: &[f64], masked_log_bf: f64) -> PairSums {
    dispatch!(path, |simd| sums(simd, first, second, masked_log_bf))
}

#[inline(always)]
fn sums(simd: impl Simd, first: &[f64], second: &[f64], masked_log_bf: f64) -> PairSums {
    let pair = Pair::new(first, second);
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
    // Each variant is paired with the earlier ones of its lane. Taking the shared variants off the
    // product of the two sums would lose all precision under a strong shared signal.
    let [mut sum_a, mut sum_b, mut shared, mut distinct] = [Lanes::ZERO; 4];
    for chunk in 0..pair.chunks() {
        let (a, b, _) = pair.at(chunk);
        let a = (a - Lanes::splat(top_a)).exp(simd);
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
    let is_best = |(a, b): (&f64, &f64)| a + b >= top_shared - TIE;
    PairSums {
        logs: [
            with_masked(top_a + total_a.ln(), open_a),
            with_masked(top_b + total_b.ln(), open_b),
            log_add(top_a + top_b + distinct.ln(), masked_pairs.ln()),
            log_shared,
        ],
        variants: count as usize,
        best_shared: both().position(is_best).unwrap_or(0),
        best_share: (top_shared - log_shared).exp(),
    }
}

/// Two signals' log Bayes factors, eight variants at a time.
struct Pair<'a> {
    whole: [&'a [[f64; LANES]]; 2],
    last: [[f64; LANES]; 2],
}

impl<'a> Pair<'a> {
    fn new(first: &'a [f64], second: &'a [f64]) -> Self {
        let parts = [first, second].map(<[f64]>::as_chunks);
        let pad = |rest: &[f64]| std::array::from_fn(|i| rest.get(i).copied().unwrap_or(f64::NAN));
        Pair {
            whole: parts.map(|(whole, _)| whole),
            last: parts.map(|(_, rest)| pad(rest)),
        }
    }

    fn chunks(&self) -> usize {
        self.whole[0].len() + 1
    }

    /// Both are NaN where either trait lacks the variant, and so is the gate, which is otherwise 0.
    /// `Lanes::max` and `Lanes::exp` pass over a NaN.
    #[inline(always)]
    fn at(&self, chunk: usize) -> (Lanes, Lanes, Lanes) {
        let of = |side: usize| Lanes(*self.whole[side].get(chunk).unwrap_or(&self.last[side]));
        let (a, b) = (of(0), of(1));
        let gate = Lanes::ZERO.max(a + b) * Lanes::ZERO;
        (a + gate, b + gate, gate)
    }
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
                let found = pair_sums(path, &first, &second, MASKED);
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
            let found = pair_sums(path, &[2000.0, 5.0, 0.0], &[3.0, 0.0, 1500.0], MASKED);
            assert_eq!(found.logs, [2000.0, 1500.0, 3500.0, 2003.0]);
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
