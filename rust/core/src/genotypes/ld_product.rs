//! LD times a vector, as X'(Xv), which never forms a correlation.

use nalgebra::DMatrix;

use super::Panel;
use super::summary::centred;
use crate::dispatch;
use crate::simd::{Padded, add_scaled, dot};

impl Panel {
    /// R v for these variants. If there are `root_sizes`, each r is first multiplied by the smaller
    /// of its two over the larger.
    pub fn ld_times(&self, variants: &[usize], vector: &[f64], root_sizes: &[f64]) -> Vec<f64> {
        let inverse_root = |&variant: &usize| self.summaries()[variant].scale();
        let scales: Vec<f64> = variants.iter().map(inverse_root).collect();
        let scaled: Vec<f64> = std::iter::zip(vector, &scales)
            .map(|(v, s)| v * s)
            .collect();
        let products = if root_sizes.is_empty() {
            self.gram_times(variants, &scaled)
        } else {
            self.nested_gram_times(variants, &scaled, root_sizes)
        };
        // A variant that does not vary still has a correlation of 1 with itself.
        let entry = |at: usize| match scales[at] {
            0.0 => vector[at],
            scale => products[at] * scale,
        };
        (0..variants.len()).map(entry).collect()
    }

    #[inline(always)]
    fn counts(&self, variant: usize) -> Padded {
        centred(
            &self.row(variant),
            self.summaries()[variant].mean,
            &self.cohort,
        )
    }

    fn gram_times(&self, variants: &[usize], vector: &[f64]) -> Vec<f64> {
        let mut sum = Padded::zeros(self.cohort.weights.len());
        dispatch!(self.path(), |simd| {
            for (&variant, &entry) in variants.iter().zip(vector) {
                if entry != 0.0 {
                    add_scaled(simd, &mut sum, entry, &self.counts(variant));
                }
            }
        });
        let mut products = DMatrix::zeros(variants.len(), 1);
        self.float_products(&[&sum], variants, &mut products);
        products.data.into()
    }

    /// One running sum over the variants with smaller samples, and one over those with larger.
    fn nested_gram_times(
        &self,
        variants: &[usize],
        vector: &[f64],
        root_sizes: &[f64],
    ) -> Vec<f64> {
        let mut order: Vec<usize> = (0..variants.len()).collect();
        order.sort_by(|&a, &b| root_sizes[a].total_cmp(&root_sizes[b]));
        let mut products = vec![0.0; variants.len()];
        let mut smaller = Padded::zeros(self.cohort.weights.len());
        let mut larger = smaller.clone();
        dispatch!(self.path(), |simd| {
            for &at in &order {
                let counts = self.counts(variants[at]);
                add_scaled(simd, &mut smaller, vector[at] * root_sizes[at], &counts);
                products[at] = dot(simd, &counts, &smaller) / root_sizes[at];
            }
            for &at in order.iter().rev() {
                let counts = self.counts(variants[at]);
                products[at] += dot(simd, &counts, &larger) * root_sizes[at];
                add_scaled(simd, &mut larger, vector[at] / root_sizes[at], &counts);
            }
        });
        products
    }
}

#[cfg(test)]
mod tests {
    use crate::genotypes::testing::{linked_counts, panel_of};
    use crate::ld::{Ld, PanelRows, Source, StudyLd, View};
    use crate::simd::Path;

    #[test]
    fn every_path_gives_the_sum_of_rows_with_any_alleles_and_sample_sizes() {
        let (count, members) = (300, [true, true, false].repeat(30));
        let mut counts = linked_counts(90, count, 0.05);
        counts[..90].fill(1.0);
        let vector: Vec<f64> = (0..count).map(|at| (at as f64 + 1.0).sin()).collect();
        for (path, step) in Path::available()
            .into_iter()
            .flat_map(|path| [(path, 0), (path, 30)])
        {
            let rows = PanelRows::new(panel_of(&counts, &members, path));
            let flipped = (0..count).map(|at| at % 3 == 0).collect();
            let ld = View::new(
                Source::Genotypes(&rows),
                (0..count).collect(),
                flipped,
                60.0,
            )
            .unwrap();
            let sizes: Vec<f64> = (0..count).map(|at| (100 + at % 7 * step) as f64).collect();
            let study = StudyLd::new(&ld, &sizes).unwrap();
            for (at, found) in study.times(&vector, &[]).unwrap().into_iter().enumerate() {
                let expected: f64 = study.row(at).iter().zip(&vector).map(|(r, v)| r * v).sum();
                assert!((found - expected).abs() < 1e-10);
            }
        }
    }
}
