//! The debiased IVW estimator (Ye, Shao and Kang 2021), with balanced pleiotropy.
//!
//! IVW's sums of products lose what the errors are expected to add to them.

use nalgebra::DMatrix;

use super::instruments::{NoisyEffects, Slopes, scale_rows, weighted_product};

/// None if the instruments are too weak to tell the effects. `ld_inverse` goes with `data.ld`.
pub fn debiased_ivw(data: &NoisyEffects, ld_inverse: Option<&DMatrix<f64>>) -> Option<Slopes> {
    let d = data.exposures();
    let weights = data.se.column(d).map(f64::recip);
    let ld = data.ld.as_ref().zip(ld_inverse);
    let decorrelate = |columns: &DMatrix<f64>| ld.map_or(columns.clone(), |(_, w)| w * columns);
    // For errors whose sizes are the columns a and b, a' H b is their expected product.
    let h = ld.map(|(r, inverse)| r.component_mul(inverse));
    let expected = |a: &DMatrix<f64>, b: &DMatrix<f64>| match &h {
        Some(h) => a.tr_mul(&(h * b)),
        None => a.tr_mul(b),
    };
    let effects = scale_rows(data.effects.clone(), &weights);
    let se = scale_rows(data.se.clone(), &weights);
    let solved = decorrelate(&effects);
    let gram = effects.tr_mul(&solved) - expected(&se, &se).component_mul(&data.correlation);
    let inverse = gram.view((0, 0), (d, d)).cholesky()?.inverse();
    let beta = &inverse * gram.column(d).rows(0, d);

    let contrast = (-&beta).push(1.0);
    let unit = DMatrix::from_column_slice(weights.len(), 1, weights.as_slice());
    let spread = (contrast.dot(&(&gram * &contrast)) / expected(&unit, &unit)[0]).max(0.0);
    let residuals = data.residuals(&beta);
    let x = scale_rows(solved.columns(0, d).into_owned(), &weights);
    let noise = match ld {
        Some((r, _)) => {
            let products = &residuals.shared * residuals.loadings.transpose();
            x.tr_mul(&(products.add_scalar(spread).component_mul(r) * &x))
        }
        None => weighted_product(&x, &residuals.variances.add_scalar(spread), &x),
    };
    let c = scale_rows(
        data.covariances(&residuals),
        &weights.component_mul(&weights),
    );
    Slopes::sandwich(beta, &inverse, &(noise + expected(&c, &c)))
}
