//! The sparse model on a cohort's genotypes.

use std::sync::LazyLock;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{Gene, Outcomes, Projections};
use crate::error::require;
use crate::genotypes::Panel;
use crate::instruments::Joint;
use crate::sparse::{Bank, Instruments, Outcome, Posterior, Region, Settings, fit};
use crate::subsets::Noise;
use crate::{Control, Result};

/// Fits the genes in parallel, with a seed for each gene and outcome. A gene's result does not depend
/// on the others, and is `None` if its instruments do not vary. Variants are places in the panel.
pub fn fit_sparse_genes(
    panel: &Panel,
    outcomes: &Outcomes,
    genes: &[Gene],
    seeds: &[Vec<u64>],
    least_frequency: f64,
    settings: &Settings,
    control: &Control,
) -> Result<Vec<Option<Vec<Posterior>>>> {
    settings.prior.check()?;
    genes.iter().try_for_each(|gene| gene.check(panel))?;
    let seeded =
        seeds.len() == genes.len() && seeds.iter().all(|seeds| seeds.len() == outcomes.yty.len());
    require(seeded, || "Each gene needs a seed for each outcome.".into())?;
    let variants_of = |gene: &Gene| {
        let mut variants = gene.common_variants(panel, least_frequency);
        variants.extend(&gene.joint.selected);
        variants.sort();
        variants.dedup();
        variants
    };
    let mut is_used = vec![false; panel.summaries().len()];
    genes
        .iter()
        .flat_map(variants_of)
        .for_each(|variant| is_used[variant] = true);
    let used = (0..is_used.len())
        .filter(|&variant| is_used[variant])
        .collect();
    let projections = Projections::new(panel, outcomes, used, control)?;
    let observations = panel.people().saturating_sub(outcomes.covariates() + 1) as u32;

    let fit_gene = |(gene, seeds): (&Gene, &Vec<u64>)| {
        let variants = variants_of(gene);
        let (xty, covariates) = projections.of(&variants);
        let place = |variant| {
            variants
                .binary_search(variant)
                .expect("the instruments are in the region")
        };
        let joint = Joint {
            selected: gene.joint.selected.iter().map(place).collect(),
            ..gene.joint.clone()
        };
        let region = Adjusted::new(panel, &variants, covariates.transpose());
        let Some(instruments) = Instruments::new(&region, &joint) else {
            return Ok(None);
        };
        let bank = LazyLock::new(|| Bank::new(&region, &instruments, settings, panel.path()));
        let fit_outcome = |((xty, &yty), &seed): ((&[f64], &f64), &u64)| {
            let variance = yty / f64::from(observations);
            let chi2 = xty
                .iter()
                .zip(&region.squares)
                .map(|(xty, squares)| xty * xty / (squares * variance));
            let quiet = Bank::if_quiet(&bank, &chi2.collect::<Vec<_>>())
                .and_then(|bank| region.fit_quiet(bank, &joint, xty, variance));
            let outcome = Outcome {
                xty,
                noise: Noise::Unknown { observations, yty },
                seed,
            };
            let by_chain = || {
                fit(
                    &region,
                    &instruments,
                    &outcome,
                    settings,
                    panel.path(),
                    control,
                )
            };
            Ok(quiet.map_or_else(by_chain, Ok)?.among(&variants))
        };
        let each = xty
            .as_slice()
            .par_chunks(variants.len())
            .zip(&outcomes.yty)
            .zip(seeds);
        each.with_max_len(1)
            .map(fit_outcome)
            .collect::<Result<_>>()
            .map(Some)
    };
    // Genes differ a hundredfold in their cost, so each is a task of its own.
    genes
        .par_iter()
        .zip(seeds)
        .with_max_len(1)
        .map(fit_gene)
        .collect()
}

/// Some of a panel's variants, with the covariates projected out.
struct Adjusted<'a> {
    panel: &'a Panel,
    variants: &'a [usize],
    /// A column for each variant: its products with the covariates' orthonormal basis.
    covariates: DMatrix<f64>,
    squares: Vec<f64>,
}

impl<'a> Adjusted<'a> {
    fn new(panel: &'a Panel, variants: &'a [usize], covariates: DMatrix<f64>) -> Self {
        let left = |(at, &variant): (usize, &usize)| {
            panel.summaries()[variant].squares - covariates.column(at).norm_squared()
        };
        let squares = variants.iter().enumerate().map(left).collect();
        Adjusted {
            panel,
            variants,
            covariates,
            squares,
        }
    }

    /// `variance` is the outcome's own, since an outcome without a signal leaves nearly all of it.
    fn fit_quiet(
        &self,
        bank: &Bank,
        joint: &Joint,
        xty: &[f64],
        variance: f64,
    ) -> Option<Posterior> {
        let z = |&at: &usize| xty[at] / (self.squares[at] * variance).sqrt();
        let score = |(&at, beta): (&usize, &f64)| beta * (self.squares[at] / variance).sqrt();
        let score: Vec<f64> = joint.selected.iter().zip(&joint.beta).map(score).collect();
        bank.fit(&bank.variants().iter().map(z).collect::<Vec<_>>(), &score)
    }
}

impl Region for Adjusted<'_> {
    fn people(&self) -> f64 {
        self.panel.people() as f64
    }

    fn squares(&self) -> &[f64] {
        &self.squares
    }

    fn products(&self, variant: usize, targets: &[usize]) -> Vec<f64> {
        let in_panel: Vec<usize> = targets
            .iter()
            .map(|&target| self.variants[target])
            .collect();
        let probe = [self.panel.probe(self.variants[variant])];
        let mut products: Vec<f64> = self.panel.products(&probe, &in_panel).data.into();
        if self.covariates.nrows() > 0 {
            let own = self.covariates.column(variant);
            for (product, &target) in products.iter_mut().zip(targets) {
                *product -= own.dot(&self.covariates.column(target));
            }
        }
        products
    }
}
