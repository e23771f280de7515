//! The variants that stand in for pleiotropy, and their cross-products.

use nalgebra::DMatrix;

use super::Gene;
use crate::genotypes::{Panel, Probe, above};
use crate::{Control, Result};

/// A tag's r² to some instrument lies strictly between these.
pub(super) const MIN_R2: f64 = 0.1;
const MAX_R2: f64 = 0.99;
/// A tag removes the later candidates with more r² to it than this.
const PRUNING_R2: f64 = 0.95;

pub(super) struct Tagged {
    /// The instruments, then the tags in position order.
    pub variants: Vec<usize>,
    /// Their X'X.
    pub gram: DMatrix<f64>,
}

/// `None` if there are more than `most` tags.
pub(super) fn tag(
    panel: &Panel,
    gene: &Gene,
    candidates: &[usize],
    most: usize,
    control: &Control,
) -> Result<Option<Tagged>> {
    let instruments = panel.probes(&gene.joint.selected);
    let products = panel.products(&instruments, candidates);
    let mut tags = Tags::default();
    let mut profile = vec![0.0; instruments.len()];
    for (at, &candidate) in candidates.iter().enumerate() {
        for (i, (r2, &instrument)) in profile.iter_mut().zip(&gene.joint.selected).enumerate() {
            *r2 = panel.r_squared(candidate, instrument, products[(at, i)]);
        }
        if profile
            .iter()
            .any(|&r2| above(r2, MIN_R2) && above(MAX_R2, r2))
        {
            control.check()?;
            tags.consider(panel, candidate, at, &profile);
            if tags.variants.len() > most {
                return Ok(None);
            }
        }
    }
    let count = instruments.len();
    let variants = [&gene.joint.selected[..], &tags.variants].concat();
    let among_instruments = panel.products(&instruments, &gene.joint.selected);
    let gram = DMatrix::from_fn(variants.len(), variants.len(), |a, b| {
        match (a.min(b), a.max(b)) {
            (low, high) if high < count => among_instruments[(low, high)],
            (low, high) if low < count => products[(tags.places[high - count], low)],
            (low, high) => tags.rows[high - count][low - count],
        }
    });
    Ok(Some(Tagged { variants, gram }))
}

#[derive(Default)]
struct Tags {
    variants: Vec<usize>,
    /// Where each is among the candidates.
    places: Vec<usize>,
    probes: Vec<Probe>,
    /// For each tag, its minor allele frequency and its r² to each instrument.
    profiles: Vec<f64>,
    /// Each tag's products with the earlier ones and itself.
    rows: Vec<Vec<f64>>,
}

impl Tags {
    fn consider(
        &mut self,
        panel: &Panel,
        candidate: usize,
        place: usize,
        r2_to_instruments: &[f64],
    ) {
        let frequency = panel.summaries()[candidate].minor_frequency();
        let removes =
            |tag: usize, product: f64| above(panel.r_squared(tag, candidate, product), PRUNING_R2);
        // Most candidates are removed, and nearly always by the tag that they resemble most. So
        // only those that survive it need a whole row of products, which the fit needs anyway.
        let unlikeness = |profile: &[f64]| {
            let gaps = profile[1..]
                .iter()
                .zip(r2_to_instruments)
                .map(|(a, b)| (a - b).abs());
            gaps.sum::<f64>() + (profile[0] - frequency).abs()
        };
        let profiles = self
            .profiles
            .chunks_exact(1 + r2_to_instruments.len())
            .map(unlikeness);
        let likeliest = profiles
            .enumerate()
            .reduce(|best, next| if next.1 < best.1 { next } else { best });
        if let Some((tag, _)) = likeliest
            && removes(
                self.variants[tag],
                panel.products(&self.probes[tag..=tag], &[candidate])[0],
            )
        {
            return;
        }
        let probe = [panel.probe(candidate)];
        let mut row: Vec<f64> = panel.products(&probe, &self.variants).data.into();
        if self
            .variants
            .iter()
            .zip(&row)
            .any(|(&tag, &product)| removes(tag, product))
        {
            return;
        }
        row.push(panel.summaries()[candidate].squares);
        self.rows.push(row);
        self.variants.push(candidate);
        self.places.push(place);
        self.probes.extend(probe);
        self.profiles.push(frequency);
        self.profiles.extend(r2_to_instruments);
    }
}
