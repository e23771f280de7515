//! Where the cross-products come from: people's genotypes, or an LD matrix.

/// X'X of a region's variants, in position order, as centred allele counts.
pub trait Region {
    /// The sample size that the products are of.
    fn people(&self) -> f64;
    /// The diagonal.
    fn squares(&self) -> &[f64];
    /// One variant's products with some others. Only the rows that a model needs are asked for.
    fn products(&self, variant: usize, targets: &[usize]) -> Vec<f64>;
}
