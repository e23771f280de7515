//! A gene's tissues share their eQTLs, so each is given an effect at the sites that the others found.
//!
//! A signal that one tissue just misses would otherwise count as exactly 0 in it, and the tissue
//! with the larger study would win whenever the outcome shows that signal.

use nalgebra::{DMatrix, DVector};

use super::MAX_SIGNALS;
use super::exposures::{Exposure, Exposures, Gene, SIGNAL_SCALE, Site};
use crate::Result;
use crate::ld::{Ld, StudyLd, View};

/// Keeps leads in near-perfect LD from being singular.
const RIDGE: f64 = 1e-3;

impl Exposures {
    /// `given` are the exposures that were fine-mapped, in their order.
    pub fn share_between_tissues(&mut self, ld: &View, given: &[Exposure]) -> Result<()> {
        let found: Vec<Vec<usize>> = self.genes.iter().map(|gene| gene.sites.clone()).collect();
        for (gene, exposure) in self.genes.iter_mut().zip(given) {
            let tissues = found
                .iter()
                .zip(given)
                .filter(|(_, other)| other.gene == exposure.gene);
            let mut lacking: Vec<usize> = tissues.flat_map(|(sites, _)| sites).copied().collect();
            lacking.retain(|site| !gene.sites.contains(site));
            // The strongest sites have the lowest numbers.
            lacking.sort_unstable();
            lacking.dedup();
            if !gene.sites.is_empty() && !lacking.is_empty() {
                borrow(gene, exposure, &lacking, &self.sites, ld)?;
            }
        }
        Ok(())
    }
}

/// Adds the sites' effects given the gene's own, whose effects then give way by their LD.
fn borrow(
    gene: &mut Gene,
    exposure: &Exposure,
    lacking: &[usize],
    sites: &[Site],
    ld: &View,
) -> Result<()> {
    // The likeliest variant that the exposure has, by its place there, and its sign.
    let lead = |&site: &usize| {
        sites[site].candidates.iter().find_map(|one| {
            let at = exposure.variants.binary_search(&one.variant).ok()?;
            Some((site, at, one.sign))
        })
    };
    let own = gene.sites.len();
    let Some(mut leads) = gene.sites.iter().map(lead).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    leads.extend(lacking.iter().filter_map(lead).take(MAX_SIGNALS - own));
    let (count, added) = (leads.len(), leads.len() - own);
    let variants: Vec<usize> = leads.iter().map(|lead| exposure.variants[lead.1]).collect();
    let sizes: Vec<f64> = leads.iter().map(|lead| exposure.sizes[lead.1]).collect();
    let r = StudyLd::new(&ld.take(&variants), &sizes)?
        .among(&(0..count).collect::<Vec<_>>())
        .map_with_location(|a, b, r| r * leads[a].2 * leads[b].2);
    let z = DVector::from_fn(count, |at, _| exposure.z[leads[at].1] * leads[at].2);

    let among_own = r.view((0, 0), (own, own)) + DMatrix::identity(own, own) * RIDGE;
    let Some(factor) = among_own.cholesky().filter(|_| added > 0) else {
        return Ok(());
    };
    // Its last columns are the added variants, less what the gene's own explain of them.
    let mut basis = DMatrix::identity(count, count);
    let loadings = factor.solve(&r.view((0, own), (own, added)));
    basis.view_mut((0, own), (own, added)).copy_from(&-loadings);
    let apart = basis.columns(own, added);
    let prior = DMatrix::identity(added, added) / SIGNAL_SCALE.powi(2);
    let Some(factor) = (apart.tr_mul(&(&r * apart)) / gene.noise + prior).cholesky() else {
        return Ok(());
    };
    let weak = factor.solve(&(apart.tr_mul(&z) / gene.noise));

    let mut effects = gene.effects.clone().resize_vertically(count, 0.0) * gene.norms[0];
    effects.rows_mut(own, added).copy_from(&weak);
    let mut moments = &effects * effects.transpose();
    moments
        .view_mut((0, 0), (own, own))
        .copy_from(&(&gene.moments * gene.norms[1]));
    let mut of_added = moments.view_mut((own, own), (added, added));
    of_added += factor.inverse();
    gene.set_effects(&basis * effects, &basis * moments * basis.transpose(), &r);
    gene.sites = leads.iter().map(|lead| lead.0).collect();
    gene.errors.resize(count, 0.0);
    gene.is_tag.resize(count, false);
    Ok(())
}
