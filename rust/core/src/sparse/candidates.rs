//! The variants that may carry pleiotropy, with their proxies merged, and their prior weights.

use super::instruments::varies;
use super::{Instruments, Prior, Region};
use crate::genotypes::above;
use crate::instruments::{OVERLAP_R2, rank};

/// A variant of the lowest band cannot move the estimate unless it has a signal of its own.
const MIN_DISTANT_Z: f64 = 3.0;
/// Genome-wide significance.
const SIGNAL_CHI2: f64 = 30.0;
const PROXY_R2: f64 = 0.99;
/// A strong signal tells even near copies apart, and then neither may stand for the other. This is
/// the most χ² that a variant may lose by its proxy.
const PROXY_LOSS: f64 = 2.0;
/// Merging only saves time, so a variant is compared with few others: the nearest that look alike.
const PROXY_REACH: usize = 256;
const PROXY_TRIES: usize = 4;

/// Three measures in which proxies are alike, and the χ².
type Look = [f64; 4];

#[derive(Default)]
pub(super) struct Candidates {
    /// The first variant of each group of proxies, which stands for it.
    pub variants: Vec<usize>,
    /// The prior weight of each group.
    pub weights: Vec<f64>,
}

impl Candidates {
    /// `xty` is in units of the noise's SD.
    pub fn new(
        region: &impl Region,
        instruments: &Instruments,
        xty: &[f64],
        prior: &Prior,
    ) -> Self {
        let squares = region.squares();
        let nearness = &instruments.nearness;
        let overlaps = |variant: usize| {
            instruments.variants.len() == 1 && !above(OVERLAP_R2, nearness[variant])
        };
        let band = |variant: usize| {
            prior
                .band_edges
                .iter()
                .filter(|&&edge| above(nearness[variant], edge))
                .count()
        };
        let varying = || (0..squares.len()).filter(|&at| varies(squares[at], instruments.unit));
        let (mut counts, mut overlapping) = (vec![0.0; prior.band_shares.len()], 0.0);
        for variant in varying() {
            *(if overlaps(variant) {
                &mut overlapping
            } else {
                &mut counts[band(variant)]
            }) += 1.0;
        }
        let background = prior.background / counts.iter().sum::<f64>();
        // A direct effect of a lone instrument is the same as causation, and is ruled out. But if the
        // causal variant is another, the instrument is one more variant in LD with it.
        let main = rank(&prior.band_shares)[0];
        let of_overlap =
            instruments.prob_not_causal * prior.band_shares[main] / (counts[main] + overlapping);

        // An instrument less a variant of the main band is often a third haplotype. If the prior
        // preferred that pair to the third variant itself, its signal would pass for the gene's. So
        // those in lower bands that are stronger than every instrument get a main band's share.
        let chi2 = |variant: usize| xty[variant].powi(2) / squares[variant];
        let strongest = instruments.variants.iter().map(|&variant| chi2(variant));
        let strongest = strongest.fold(SIGNAL_CHI2, f64::max);
        let is_rival = |variant: usize| band(variant) < main && chi2(variant) > strongest;
        let rivals = varying().filter(|&variant| is_rival(variant)).count();
        let of_rival = prior.band_shares[main] / counts[main].max(rivals as f64);

        let mut candidates = Candidates::default();
        let mut looks: Vec<Look> = Vec::new();
        for variant in varying() {
            let weight = match band(variant) {
                _ if overlaps(variant) => of_overlap,
                _ if is_rival(variant) => of_rival + background,
                0 if chi2(variant) < MIN_DISTANT_Z.powi(2) => 0.0,
                band => prior.band_shares[band] / counts[band] + background,
            };
            if weight == 0.0 {
                continue;
            }
            let look = [
                instruments.score_correlation[variant],
                0.5 * nearness[variant],
                0.5 * squares[variant].ln(),
                chi2(variant),
            ];
            if let Some(group) = candidates.group_of(region, variant, look, &looks) {
                candidates.weights[group] += weight;
            } else {
                candidates.variants.push(variant);
                candidates.weights.push(weight);
                looks.push(look);
            }
        }
        candidates
    }

    fn group_of(
        &self,
        region: &impl Region,
        variant: usize,
        look: Look,
        looks: &[Look],
    ) -> Option<usize> {
        let alike = |other: &Look| {
            let as_strong = (look[3] - other[3]).abs() < PROXY_LOSS;
            (0..3).fold(as_strong, |all, i| {
                all & ((look[i] - other[i]).abs() < 0.015)
            })
        };
        let squares = region.squares();
        let r2 = PROXY_R2.max(1.0 - PROXY_LOSS / look[3]);
        let recent = looks.iter().enumerate().rev().take(PROXY_REACH);
        let likely = recent.filter(|(_, other)| alike(other)).take(PROXY_TRIES);
        likely.map(|(group, _)| group).find(|&group| {
            let first = self.variants[group];
            let product = region.products(variant, &[first])[0];
            above(product * product, r2 * squares[variant] * squares[first])
        })
    }
}
