//! Colocalisation of one exposure with many outcomes, with a region's variants in vector lanes.

use crate::dispatch;
use crate::simd::{LANES, Lanes, Path, Simd};

/// Statistics within this share of the largest tie with it, and the first of them leads.
const TIE: f64 = 1e-9;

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

/// A log Bayes factor is NaN where the trait lacks the variant, and -∞ where the variant is masked.
/// A masked variant counts for `masked_log_bf` alone or shared, and for 1 in a distinct pair.
pub fn pair_sums(path: Path, first: &[f64], second: &[f64], masked_log_bf: f64) -> PairSums {
    dispatch!(path, |simd| sums(simd, first, second, masked_log_bf))
}

/// Eight variants of a pair. A variant that either trait lacks is -∞ throughout.
struct Terms {
    /// The first trait's, the second's and their shared log Bayes factors.
    logs: [Lanes; 3],
    present: Lanes,
}

#[inline(always)]
fn terms(first: &[f64], second: &[f64], masked_log_bf: f64) -> Terms {
    let (a, b) = (padded(first), padded(second));
    let both = a + b;
    let if_present = |values: Lanes, otherwise: f64| {
        Lanes::from_fn(|i| match both.0[i].is_nan() {
            true => otherwise,
            false => values.0[i],
        })
    };
    let shared = Lanes::from_fn(|i| match both.0[i] == f64::NEG_INFINITY {
        true => masked_log_bf,
        false => both.0[i],
    });
    let absent = f64::NEG_INFINITY;
    Terms {
        logs: [
            if_present(a, absent),
            if_present(b, absent),
            if_present(shared, absent),
        ],
        present: if_present(Lanes::ONE, 0.0),
    }
}

#[inline(always)]
fn sums(simd: impl Simd, first: &[f64], second: &[f64], masked_log_bf: f64) -> PairSums {
    let chunks = || first.chunks(LANES).zip(second.chunks(LANES));
    let mut largest = [Lanes::splat(f64::MIN); 3];
    let [mut present, mut open_first, mut open_second, mut open_both] = [Lanes::ZERO; 4];
    for (a, b) in chunks() {
        let terms = terms(a, b, masked_log_bf);
        for (largest, logs) in largest.iter_mut().zip(terms.logs) {
            *largest = logs.max(*largest);
        }
        let (a, b) = (is_open(terms.logs[0]), is_open(terms.logs[1]));
        present += terms.present;
        open_first += a;
        open_second += b;
        open_both += a * b;
    }
    let largest = largest.map(greatest);
    // Each variant is paired with the earlier ones of its lane. Taking the shared variants off the
    // product of the two sums would lose all precision under a strong shared signal.
    let [mut sum_a, mut sum_b, mut shared, mut distinct] = [Lanes::ZERO; 4];
    for (a, b) in chunks() {
        let logs = terms(a, b, masked_log_bf).logs;
        let a = (logs[0] - Lanes::splat(largest[0])).exp(simd);
        let b = (logs[1] - Lanes::splat(largest[1])).exp(simd);
        distinct += a.mul_add(simd, sum_b, b * sum_a);
        sum_a += a;
        sum_b += b;
        shared += (logs[2] - Lanes::splat(largest[2])).exp(simd);
    }
    let (mut distinct, mut total_a, mut total_b) = (distinct.sum(), 0.0, 0.0);
    for (a, b) in sum_a.0.into_iter().zip(sum_b.0) {
        distinct += a * total_b + b * total_a;
        total_a += a;
        total_b += b;
    }
    let (count, open_first, open_second) = (present.sum(), open_first.sum(), open_second.sum());
    let masked_pairs = count * (count - 1.0) - (open_first * open_second - open_both.sum());
    let alone = |largest: f64, total: f64, open: f64| {
        log_add(largest + total.ln(), masked_log_bf + (count - open).ln())
    };
    let is_best = |(a, b): (&f64, &f64)| match a + b {
        f64::NEG_INFINITY => masked_log_bf >= largest[2] - TIE,
        both => both >= largest[2] - TIE,
    };
    PairSums {
        logs: [
            alone(largest[0], total_a, open_first),
            alone(largest[1], total_b, open_second),
            log_add(largest[0] + largest[1] + distinct.ln(), masked_pairs.ln()),
            largest[2] + shared.sum().ln(),
        ],
        variants: count as usize,
        best_shared: first.iter().zip(second).position(is_best).unwrap_or(0),
        best_share: 1.0 / shared.sum(),
    }
}

#[inline(always)]
fn padded(values: &[f64]) -> Lanes {
    match values.first_chunk() {
        Some(whole) => Lanes(*whole),
        None => Lanes::from_fn(|i| values.get(i).copied().unwrap_or(f64::NAN)),
    }
}

#[inline(always)]
fn is_open(logs: Lanes) -> Lanes {
    Lanes::from_fn(|i| match logs.0[i] > f64::NEG_INFINITY {
        true => 1.0,
        false => 0.0,
    })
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
