//! A few variants that stand for all the places where a causal variant may be.
//!
//! Variants that fit the outcome about equally well form a bin. One member stands for the bin, with
//! a weight that keeps the bin's sum of prior times likelihood exact.

use super::chain::pick;

/// In the outcome's log likelihood.
const BIN_WIDTH: f64 = 1.0;
/// A bin with a smaller share of both the prior and the posterior is dropped.
const MIN_SHARE: f64 = 0.02;

#[derive(Clone, Copy)]
pub struct Place {
    pub variant: usize,
    pub sign: f64,
    pub log_prior: f64,
    pub log_likelihood: f64,
}

pub struct Bin {
    pub representative: Place,
    pub members: Vec<Place>,
    /// The representative's prior weight.
    pub weight: f64,
    /// The bin's shares of the prior and of the posterior.
    pub prior: f64,
    pub posterior: f64,
}

/// The bins that are among the first `by_posterior` or the first `by_prior`, the likeliest first.
pub fn bins(mut places: Vec<Place>, by_posterior: usize, by_prior: usize) -> Vec<Bin> {
    places.sort_by(|a, b| b.log_likelihood.total_cmp(&a.log_likelihood));
    let log_posterior = |place: &Place| place.log_prior + place.log_likelihood;
    let top = places.iter().map(log_posterior).fold(f64::MIN, f64::max);
    let prior_total: f64 = places.iter().map(|place| place.log_prior.exp()).sum();
    let posterior_of = |place: &Place| (log_posterior(place) - top).exp();
    let posterior_total: f64 = places.iter().map(posterior_of).sum();
    let (mut all, mut rest) = (Vec::new(), &places[..]);
    while let Some(first) = rest.first() {
        let above = |place: &Place| place.log_likelihood >= first.log_likelihood - BIN_WIDTH;
        let members;
        (members, rest) = rest.split_at(rest.partition_point(above).max(1));
        let likelier = |a: &&Place, b: &&Place| log_posterior(b).total_cmp(&log_posterior(a));
        let representative = *members.iter().min_by(likelier).unwrap_or(first);
        let relative = |place| (log_posterior(place) - representative.log_likelihood).exp();
        let prior: f64 = members.iter().map(|place| place.log_prior.exp()).sum();
        all.push(Bin {
            representative,
            members: members.to_vec(),
            weight: members.iter().map(relative).sum(),
            prior: prior / prior_total,
            posterior: members.iter().map(posterior_of).sum::<f64>() / posterior_total,
        });
    }
    let mut is_wanted = vec![false; all.len()];
    let mut want = |share: fn(&Bin) -> f64, count: usize| {
        let mut order: Vec<usize> = (0..all.len()).collect();
        order.sort_by(|&a, &b| share(&all[b]).total_cmp(&share(&all[a])));
        for (rank, at) in order.into_iter().take(count).enumerate() {
            is_wanted[at] |= rank == 0 || share(&all[at]) >= MIN_SHARE;
        }
    };
    want(|bin| bin.posterior, by_posterior);
    want(|bin| bin.prior, by_prior);
    // A dropped bin's prior goes to the next that fits worse, which cannot flatter the site. So one
    // more is kept if much lies beyond the last: the one in the middle of that tail.
    let end = is_wanted
        .iter()
        .rposition(|&wanted| wanted)
        .map_or(0, |last| last + 1);
    let tail: Vec<f64> = all[end..].iter().map(|bin| bin.prior).collect();
    let beyond: f64 = tail.iter().sum();
    let last = match by_prior > 0 && beyond > MIN_SHARE {
        true => end + pick(tail.into_iter(), beyond / 2.0),
        false => end.saturating_sub(1),
    };
    let after: f64 = all.iter().skip(last + 1).map(|bin| bin.prior).sum();
    let (mut kept, mut carried) = (Vec::<Bin>::new(), 0.0);
    for (at, mut bin) in all.into_iter().enumerate().take(last + 1) {
        if at >= end && at == last {
            carried += after;
        } else if !is_wanted[at] {
            carried += bin.prior;
            continue;
        }
        bin.weight += carried * prior_total;
        bin.prior += std::mem::take(&mut carried);
        kept.push(bin);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_bins_keep_the_prior_and_the_bayes_factor_of_many_places() {
        let place = |variant: usize| Place {
            variant,
            sign: 1.0,
            log_prior: 0.01f64.ln(),
            log_likelihood: 0.3 * variant as f64,
        };
        let places: Vec<Place> = (0..100).map(place).collect();
        let exact: f64 = places
            .iter()
            .map(|one| 0.01 * one.log_likelihood.exp())
            .sum();
        let kept = bins(places, 3, 1);
        let of = |bin: &Bin| bin.weight * bin.representative.log_likelihood.exp();
        assert!((kept.iter().map(of).sum::<f64>() / exact - 1.0).abs() < 0.05);
        assert!((kept.iter().map(|bin| bin.prior).sum::<f64>() - 1.0).abs() < 0.05);
    }
}
