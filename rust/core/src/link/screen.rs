//! Narrows each gene's window to the variants that can be tags, once for all groups of people.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::Gene;
use super::tags::MIN_R2;
use crate::genotypes::{Panel, Request, Summary};
use crate::{Control, Result};

/// Rounding may not exclude a variant that lies on the threshold.
const SLACK: f64 = 0.999;

/// A screen that keeps more of the windows than this saves less than a pass of the group's own.
const MAX_KEPT: f64 = 0.2;

/// Each gene's variants that may be tags in `panel`, whose people are among those of `whole`.
pub(super) fn candidates(
    screens: &[Screen],
    whole: &Panel,
    panel: &Panel,
    least_frequency: f64,
    control: &Control,
) -> Result<Vec<Vec<usize>>> {
    let narrow = |screens: &[Screen], whole| -> Vec<_> {
        let group = Group::new(whole, panel);
        let each = screens.par_iter();
        each.map(|screen| screen.candidates(&group, least_frequency))
            .collect()
    };
    let found = narrow(screens, whole);
    let kept: usize = found.iter().map(Vec::len).sum();
    let windows: usize = screens.iter().map(|screen| screen.gene.window.len()).sum();
    if panel.people() == whole.people() || kept as f64 <= MAX_KEPT * windows as f64 {
        return Ok(found);
    }
    let genes: Vec<Gene> = screens.iter().map(|screen| screen.gene.clone()).collect();
    Ok(narrow(&Screen::all(panel, &genes, control)?, panel))
}

/// Some of a cohort's people.
struct Group<'a> {
    panel: &'a Panel,
    parts: Vec<Parts>,
}

/// A variant's centred counts in the whole cohort are v + w, where v are those in the group. The norms
/// bound v₁'v₂ by Cauchy-Schwarz. Within the group w is constant but for missing calls, so only they
/// make v₁'w₂ differ from 0.
#[derive(Clone, Copy)]
struct Parts {
    /// |v|
    kept: f64,
    /// |w|
    rest: f64,
    /// The norm of w's constant over the group's missing calls.
    shift: f64,
}

impl<'a> Group<'a> {
    fn new(whole: &Panel, panel: &'a Panel) -> Self {
        let split = |(all, own): (&Summary, &Summary)| Parts {
            kept: own.squares.sqrt(),
            rest: (all.squares - own.squares).max(0.0).sqrt(),
            shift: (all.mean - own.mean).abs() * f64::from(own.missing).sqrt(),
        };
        let parts = whole
            .summaries()
            .iter()
            .zip(panel.summaries())
            .map(split)
            .collect();
        Group { panel, parts }
    }
}

/// A gene's products of instruments and window, in a cohort that holds every group.
pub(super) struct Screen<'a> {
    gene: &'a Gene,
    products: DMatrix<f64>,
}

impl<'a> Screen<'a> {
    pub fn all(whole: &Panel, genes: &'a [Gene], control: &Control) -> Result<Vec<Self>> {
        let every: Vec<usize> = (0..whole.summaries().len()).collect();
        let probes: Vec<_> = genes
            .par_iter()
            .map(|gene| whole.probes(&gene.joint.selected))
            .collect();
        let requests: Vec<Request> = genes
            .iter()
            .zip(&probes)
            .map(|(gene, probes)| Request {
                probes,
                targets: &every[gene.window.clone()],
            })
            .collect();
        let screen = |(gene, products)| Screen { gene, products };
        Ok(genes
            .iter()
            .zip(whole.sweep(&requests, control)?)
            .map(screen)
            .collect())
    }

    /// The common variants whose r² to an instrument may pass the least of a tag in `group`.
    fn candidates(&self, group: &Group, least_frequency: f64) -> Vec<usize> {
        let window = &self.gene.window;
        let mut may_pass = vec![false; window.len()];
        for (products, &instrument) in self.products.column_iter().zip(&self.gene.joint.selected) {
            let own = group.parts[instrument];
            let each = products.as_slice().iter().zip(&group.parts[window.clone()]);
            for (may_pass, (product, other)) in may_pass.iter_mut().zip(each) {
                let most = product.abs()
                    + own.rest * other.rest
                    + own.kept * other.shift
                    + own.shift * other.kept;
                *may_pass |= most >= SLACK * MIN_R2.sqrt() * own.kept * other.kept;
            }
        }
        let is_common =
            |variant: usize| group.panel.summaries()[variant].is_common(least_frequency);
        window
            .clone()
            .filter(|&variant| may_pass[variant - window.start] && is_common(variant))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genotypes::testing::{linked_counts, panel_of};
    use crate::simd::Path;

    #[test]
    fn no_variant_in_ld_within_a_group_is_screened_out() {
        let (counts, control) = (linked_counts(400, 120, 0.15), Control::default());
        let whole = panel_of(&counts, &[true; 400], Path::chosen());
        let gene = |instrument| Gene {
            window: 0..120,
            joint: crate::instruments::Joint {
                selected: vec![instrument],
                beta: vec![1.0],
                covariance: DMatrix::zeros(1, 1),
                prob_not_causal: 0.0,
            },
        };
        let genes: Vec<Gene> = (0..120).map(gene).collect();
        let (screens, mut screened_out) = (Screen::all(&whole, &genes, &control).unwrap(), 0);
        for period in [2, 3, 10, 50] {
            let members: Vec<bool> = (0..400).map(|person| person % period != 0).collect();
            let panel = panel_of(&counts, &members, Path::chosen());
            let group = Group::new(&whole, &panel);
            let ld = group
                .panel
                .ld(&(0..120).collect::<Vec<_>>(), &control)
                .unwrap();
            for (instrument, screen) in screens.iter().enumerate() {
                let kept = screen.candidates(&group, 0.0);
                for variant in (0..120).filter(|variant| !kept.contains(variant)) {
                    assert!(ld[(variant, instrument)].powi(2) < MIN_R2);
                    screened_out += 1;
                }
            }
        }
        assert!(screened_out > 10_000);
    }
}
