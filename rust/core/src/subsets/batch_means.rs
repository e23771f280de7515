//! Inclusion probabilities and their Monte Carlo errors, from equal batches of several chains.

use super::chain::Visits;

/// With 8 chains that mix, the variance between them is this many times the one that their batches
/// predict about once in a hundred.
const DISAGREEMENT: f64 = 2.8;
/// A column that was held for fewer sweeps has not shown how its stays vary. They would pass for
/// precise, and be several times too low.
const MIN_STAYS: f64 = 4.0;

/// One column's estimate and standard error. Each chain has the same number of batches of `sweeps`.
///
/// The difference of the two estimates has mean 0, and serves as a control variate: they are mixed
/// in the proportion that varies least between batches.
pub(super) fn estimate(chains: &[&[Visits]], sweeps: f64, column: usize) -> (f64, f64) {
    let pair = |batch: &Visits| {
        let stay = batch.stays[column] / sweeps;
        (stay, batch.entries[column] / sweeps - stay)
    };
    let pairs: Vec<(f64, f64)> = chains.iter().copied().flatten().map(pair).collect();
    let count = pairs.len() as f64;
    let mean_stay = pairs.iter().map(|pair| pair.0).sum::<f64>() / count;
    let mean_gap = pairs.iter().map(|pair| pair.1).sum::<f64>() / count;
    let (mut covariance, mut gap_variance) = (0.0, f64::MIN_POSITIVE);
    for (stay, gap) in &pairs {
        covariance += (stay - mean_stay) * (gap - mean_gap);
        gap_variance += (gap - mean_gap).powi(2);
    }
    let share = if mean_stay * count * sweeps < MIN_STAYS {
        1.0
    } else {
        (-covariance / gap_variance).clamp(0.0, 1.0)
    };
    let mean = mean_stay + share * mean_gap;
    let deviation = |(stay, gap): &(f64, f64)| stay + share * gap - mean;
    let squares = pairs.iter().map(|pair| deviation(pair).powi(2));
    let by_batches = squares.sum::<f64>() / (count * (count - 2.0));
    let chain_sums = pairs
        .chunks(chains[0].len())
        .map(|chain| chain.iter().map(deviation).sum::<f64>() / count);
    let chain_count = chains.len() as f64;
    let by_chains =
        chain_sums.map(|sum| sum * sum).sum::<f64>() * chain_count / (chain_count - 1.0);
    // The chains' own variance is the noisier, but it alone is right when they are stuck apart.
    let variance = if by_chains > DISAGREEMENT * by_batches {
        by_chains
    } else {
        by_batches
    };
    (mean.min(1.0), variance.sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Padded;

    fn batch(stay: f64, entry: f64) -> Visits {
        Visits {
            stays: Padded::from_fn(1, 0.0, |_| stay),
            entries: Padded::from_fn(1, 0.0, |_| entry),
        }
    }

    #[test]
    fn opposed_errors_cancel() {
        let chain = [batch(5.0, 1.0), batch(2.0, 4.0), batch(4.0, 2.0)];
        let (mean, error) = estimate(&[&chain, &chain], 10.0, 0);
        assert!((mean - 0.3).abs() < 1e-12 && error < 1e-12);
    }

    #[test]
    fn a_column_that_is_never_drawn_gets_its_entries() {
        let chain = [batch(0.001, 0.01), batch(0.003, 0.03)];
        assert!((estimate(&[&chain, &chain], 1.0, 0).0 - 0.02).abs() < 1e-12);
    }

    #[test]
    fn chains_that_are_stuck_apart_keep_a_large_error() {
        let (low, high) = (vec![batch(0.0, 0.0); 500], vec![batch(1.0, 1.0); 500]);
        assert_eq!(estimate(&[&low, &high], 1.0, 0).0, 0.5);
        assert!((estimate(&[&low, &high], 1.0, 0).1 - 0.5).abs() < 1e-9);
    }
}
