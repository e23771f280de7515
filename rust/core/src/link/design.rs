//! The paper's design, [X_E β / m_E, X_T / √m_T], fitted for many genes and outcomes.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::ridge::Rotated;
use super::screen::{Screen, candidates};
use super::tags::{Tagged, tag};
use super::{Gene, Outcomes, Projections};
use crate::genotypes::{Cohort, Panel};
use crate::simd::Padded;
use crate::spectrum::spectrum;
use crate::{Control, Result, dispatch};

/// Ten times what a dense window gives. The fit is cubic in this.
const MAX_TAGS: usize = 5000;
/// Groups of people that share a pass over the genotypes. Each holds a Gram matrix for every gene.
const GROUPS_AT_ONCE: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Model {
    Ridge,
    LeastSquares,
}

/// In outcome units per exposure unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub beta: f64,
    pub se: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    InstrumentsDoNotVary,
    NotConverged,
    SingularDesign,
    TooManyTags,
}

impl Failure {
    pub fn status(self) -> &'static str {
        match self {
            Failure::InstrumentsDoNotVary => "instruments_do_not_vary",
            Failure::NotConverged => "not_converged",
            Failure::SingularDesign => "singular_design",
            Failure::TooManyTags => "too_many_tags",
        }
    }
}

pub struct GeneFit {
    pub tags: Vec<usize>,
    /// One for each outcome.
    pub estimates: Vec<std::result::Result<Estimate, Failure>>,
}

/// For each group of outcomes, each gene's fit, which depends on no other gene or group.
pub fn fit_genes(
    panel: &Panel,
    groups: &[&Outcomes],
    genes: &[Gene],
    model: Model,
    least_frequency: f64,
    control: &Control,
) -> Result<Vec<Vec<GeneFit>>> {
    genes.iter().try_for_each(|gene| gene.check(panel))?;
    let cohorts: Vec<_> = groups.iter().map(|group| group.cohort.clone()).collect();
    let whole = &panel.among(&[Cohort::union(&cohorts)], control)?[0];
    let screens = Screen::all(whole, genes, control)?;
    let mut fits = Vec::new();
    for (outcomes, cohorts) in groups
        .chunks(GROUPS_AT_ONCE)
        .zip(cohorts.chunks(GROUPS_AT_ONCE))
    {
        let panels = whole.among(cohorts, control)?;
        let narrow = |panel| candidates(&screens, whole, panel, least_frequency, control);
        let candidates: Vec<_> = panels.par_iter().map(narrow).collect::<Result<_>>()?;
        // A gene's groups follow each other, and find its candidates in the cache.
        let tag_groups = |(at, gene): (usize, &Gene)| {
            let tag_group = |(panel, candidates): (&Panel, &Vec<Vec<usize>>)| {
                tag(panel, gene, &candidates[at], MAX_TAGS, control)
            };
            let each = panels.iter().zip(&candidates).map(tag_group);
            each.collect::<Result<Vec<_>>>().map(Vec::into_iter)
        };
        let mut by_gene = genes
            .par_iter()
            .enumerate()
            .map(tag_groups)
            .collect::<Result<Vec<_>>>()?;
        for (panel, outcomes) in panels.iter().zip(outcomes) {
            let tagged = by_gene.iter_mut().filter_map(Iterator::next).collect();
            fits.push(fit_tagged(panel, outcomes, genes, tagged, model, control)?);
        }
    }
    Ok(fits)
}

fn fit_tagged(
    panel: &Panel,
    outcomes: &Outcomes,
    genes: &[Gene],
    tagged: Vec<Option<Tagged>>,
    model: Model,
    control: &Control,
) -> Result<Vec<GeneFit>> {
    let used = tagged
        .iter()
        .flatten()
        .flat_map(|tagged| &tagged.variants)
        .copied()
        .collect();
    let projections = Projections::new(panel, outcomes, used, control)?;
    let fit = |(gene, tagged): (&Gene, Option<Tagged>)| {
        let failed = |failure| vec![Err(failure); outcomes.yty.len()];
        let Some(tagged) = tagged else {
            return Ok(GeneFit {
                tags: Vec::new(),
                estimates: failed(Failure::TooManyTags),
            });
        };
        let tags = tagged.variants[gene.joint.selected.len()..].to_vec();
        let estimates = match Design::new(gene, tagged, &projections, model) {
            Some(design) => design.fit(panel, outcomes, model, control)?,
            None => failed(Failure::InstrumentsDoNotVary),
        };
        Ok(GeneFit { tags, estimates })
    };
    genes.par_iter().zip(tagged).map(fit).collect()
}

struct Design {
    gram: DMatrix<f64>,
    xty: DMatrix<f64>,
    /// The first column is this multiple of the predicted exposure.
    exposure_scale: f64,
}

impl Design {
    /// `None` if the predicted exposure has no variance left after the covariates.
    fn new(
        gene: &Gene,
        Tagged { variants, mut gram }: Tagged,
        projections: &Projections,
        model: Model,
    ) -> Option<Design> {
        let (count, effects) = (
            gene.joint.selected.len(),
            DVector::from_column_slice(&gene.joint.beta),
        );
        let (xty, z) = projections.of(&variants);
        let unadjusted: f64 = (0..count).map(|i| gram[(i, i)] * effects[i].powi(2)).sum();
        if z.ncols() > 0 {
            gram.gemm(-1.0, &z, &z.transpose(), 1.0);
        }
        // The instruments' rows, and then their columns, become one: the predicted exposure.
        let merge = |matrix: DMatrix<f64>| {
            let exposure = effects.tr_mul(&matrix.rows(0, count));
            let mut merged = matrix.remove_rows(0, count - 1);
            merged.set_row(0, &exposure);
            merged
        };
        let (mut gram, mut xty) = (merge(merge(gram).transpose()), merge(xty));
        if gram[(0, 0)] <= 1e-10 * unadjusted {
            return None;
        }
        let tags = (variants.len() - count) as f64;
        let scale = DVector::from_fn(gram.nrows(), |j, _| match model {
            Model::Ridge if j == 0 => 1.0 / count as f64,
            Model::Ridge => 1.0 / tags.sqrt(),
            // Least squares does not mind the scale, and equal columns show singularity best.
            Model::LeastSquares => 1.0 / gram[(j, j)].max(1e-300).sqrt(),
        });
        for (mut column, own) in gram.column_iter_mut().zip(&scale) {
            column.zip_apply(&scale, |entry, other| *entry *= own * other);
        }
        xty.column_iter_mut()
            .for_each(|mut column| column.component_mul_assign(&scale));
        Some(Design {
            gram,
            xty,
            exposure_scale: scale[0],
        })
    }

    fn fit(
        self,
        panel: &Panel,
        outcomes: &Outcomes,
        model: Model,
        control: &Control,
    ) -> Result<Vec<std::result::Result<Estimate, Failure>>> {
        let size = self.gram.nrows();
        let mut vectors = self.xty.insert_column(0, 0.0);
        vectors[(0, 0)] = 1.0;
        let rotated = spectrum(&self.gram, &vectors, panel.path(), control)?;
        let eigenvalues = &Padded::from_fn(size, 0.0, |j| rotated.eigenvalues[j].max(0.0));
        let vector = |row: usize| Padded::from_fn(size, 0.0, |j| rotated.projections[(row, j)]);
        let first = &vector(0);
        let observations = panel.people() as f64 - outcomes.covariates() as f64;
        let estimate = |(outcome, &yty): (usize, &f64)| {
            let regression = Rotated {
                eigenvalues,
                first,
                xty: vector(outcome + 1),
                yty,
                observations,
            };
            let Estimate { beta, se } = match model {
                Model::Ridge => dispatch!(panel.path(), |simd| regression.ridge(simd)),
                Model::LeastSquares => regression.least_squares(),
            }?;
            Ok(Estimate {
                beta: beta * self.exposure_scale,
                se: se * self.exposure_scale,
            })
        };
        Ok(outcomes.yty.iter().enumerate().map(estimate).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genotypes::Traits;
    use crate::genotypes::testing::{centred_counts, linked_counts, panel_of};
    use crate::simd::Path;

    #[test]
    fn every_path_finds_the_effect_beside_a_pleiotropic_tag() {
        let (counts, members) = (linked_counts(3000, 40, 0.01), [true; 3000]);
        let x = centred_counts(&counts, &members);
        let noise = DVector::from_fn(3000, |i, _| 0.3 * ((i * i) as f64).sin());
        let y = (x.column(12) * 0.5 - x.column(30) * 0.4) * 0.8 + x.column(15) * 0.3 + noise;
        let outcomes = Outcomes {
            cohort: Cohort::new(&members).into(),
            traits: Traits::new([y.as_slice()]),
            yty: vec![y.norm_squared()],
        };
        let gene = [Gene {
            window: 0..40,
            joint: crate::instruments::Joint {
                selected: vec![12, 30],
                beta: vec![0.5, -0.4],
                covariance: DMatrix::zeros(2, 2),
                prob_not_causal: 0.0,
            },
        }];
        for model in [Model::Ridge, Model::LeastSquares] {
            let on_path = |path| {
                let panel = panel_of(&counts, &members, path);
                let fits = &fit_genes(
                    &panel,
                    &[&outcomes],
                    &gene,
                    model,
                    0.01,
                    &Control::default(),
                )
                .unwrap()[0];
                assert!(fits[0].tags.contains(&15));
                fits[0].estimates[0].unwrap()
            };
            let portable = on_path(Path::PORTABLE);
            assert!((portable.beta - 0.8).abs() < 0.06, "{portable:?}");
            for found in Path::available().into_iter().map(on_path) {
                assert!(
                    (found.beta - portable.beta).abs() + (found.se - portable.se).abs() < 1e-10
                );
            }
        }
    }
}
