//! Instruments whose effects on the exposures carry error, and the profile likelihood that follows.
//!
//! At effects θ, a variant's residual is e = y − x'θ. Its variance v grows with θ, and it has a
//! covariance c with x. The exposures' true effects are then estimated by x − c e / v.

use nalgebra::{DMatrix, DVector};

use crate::error::require;

const MAX_STEPS: usize = 100;
/// The last step is one that would gain less than this share of the loss. Rounding hides much smaller gains.
const CONVERGED: f64 = 1e-10;

/// The matrices have a row for each variant, and a column for each exposure and then the outcome.
#[derive(Clone, Debug)]
pub struct NoisyEffects {
    pub effects: DMatrix<f64>,
    pub se: DMatrix<f64>,
    /// Between the traits' errors at one variant.
    pub correlation: DMatrix<f64>,
    pub ld: Option<DMatrix<f64>>,
}

/// Causal effects with their standard errors.
#[derive(Clone, Debug)]
pub struct Slopes {
    pub beta: DVector<f64>,
    pub se: DVector<f64>,
}

impl Slopes {
    /// With the covariance A⁻¹ B A⁻¹, of an equation whose derivative is A and whose variance is B.
    pub fn sandwich(
        beta: DVector<f64>,
        a_inverse: &DMatrix<f64>,
        b: &DMatrix<f64>,
    ) -> Option<Self> {
        let se = (a_inverse * b * a_inverse).diagonal().map(f64::sqrt);
        se.iter().all(|&se| se > 0.0).then_some(Self { beta, se })
    }
}

/// The variants' residuals at some effects.
pub struct Misfit {
    pub values: DVector<f64>,
    pub variances: DVector<f64>,
    /// What each trait's standardised error adds to a residual.
    pub loadings: DMatrix<f64>,
    /// The covariance of each trait's standardised error with a residual.
    pub shared: DMatrix<f64>,
}

/// A loss near a point. `information` is the part of `curvature` that is never negative.
pub struct Local {
    pub loss: f64,
    pub descent: DVector<f64>,
    pub curvature: DMatrix<f64>,
    pub information: DMatrix<f64>,
}

impl NoisyEffects {
    pub fn checked(self) -> crate::Result<Self> {
        let (variants, traits) = self.effects.shape();
        let fits = self.se.shape() == (variants, traits)
            && self.correlation.shape() == (traits, traits)
            && self.ld.iter().all(|ld| ld.shape() == (variants, variants));
        require(fits && (2..=variants + 1).contains(&traits), || {
            "Effects, standard errors and correlations must be of the same variants and traits."
                .into()
        })?;
        let mut values = self.effects.iter().chain(&self.se).chain(&self.correlation);
        require(values.all(|value| value.is_finite()), || {
            "Effects, standard errors and correlations must be finite.".into()
        })?;
        Ok(self)
    }

    pub fn variants(&self) -> usize {
        self.effects.nrows()
    }

    pub fn exposures(&self) -> usize {
        self.effects.ncols() - 1
    }

    /// The LD matrix times these columns.
    pub fn correlate(&self, columns: DMatrix<f64>) -> DMatrix<f64> {
        match &self.ld {
            Some(ld) => ld * columns,
            None => columns,
        }
    }

    pub fn residuals(&self, beta: &DVector<f64>) -> Misfit {
        let contrast = (-beta).push(1.0);
        let mut loadings = self.se.clone();
        for (mut column, weight) in loadings.column_iter_mut().zip(&contrast) {
            column *= *weight;
        }
        let shared = &loadings * &self.correlation;
        Misfit {
            values: &self.effects * contrast,
            variances: loadings.component_mul(&shared).column_sum(),
            loadings,
            shared,
        }
    }

    /// The covariance of each exposure's estimate with the residual.
    pub fn covariances(&self, residuals: &Misfit) -> DMatrix<f64> {
        let d = self.exposures();
        (self.se.columns(0, d)).component_mul(&residuals.shared.columns(0, d))
    }

    /// The weighted sum over variants of the covariance of the exposures' errors.
    pub fn error_gram(&self, weights: &DVector<f64>) -> DMatrix<f64> {
        let d = self.exposures();
        let se = self.se.columns(0, d).into_owned();
        weighted_product(&se, weights, &se).component_mul(&self.correlation.view((0, 0), (d, d)))
    }

    /// The estimates of the exposures' true effects, for residuals of these variances.
    pub fn fitted(&self, residuals: &Misfit, variances: &DVector<f64>) -> DMatrix<f64> {
        let pulls = residuals.values.component_div(variances);
        self.effects.columns(0, self.exposures()) - scale_rows(self.covariances(residuals), &pulls)
    }

    /// The sum of a loss of each standardised residual, as if the variants were independent.
    ///
    /// `loss` takes a variant and its residual, and gives the value and two derivatives. `spread` is
    /// added to every residual's variance.
    pub fn local(
        &self,
        beta: &DVector<f64>,
        spread: f64,
        loss: impl Fn(usize, f64) -> [f64; 3],
    ) -> Local {
        let residuals = self.residuals(beta);
        let variances = residuals.variances.add_scalar(spread);
        let mut total = 0.0;
        let [mut pull, mut bend, mut weight] = [(); 3].map(|()| DVector::zeros(self.variants()));
        for (j, (e, v)) in residuals.values.iter().zip(&variances).enumerate() {
            let t = e / v.sqrt();
            let [value, first, second] = loss(j, t);
            total += value;
            (pull[j], bend[j]) = (first / v.sqrt(), second / v);
            weight[j] = if t == 0.0 { second } else { first / t } / v;
        }
        let (c, fitted) = (
            self.covariances(&residuals),
            self.fitted(&residuals, &variances),
        );
        let per_variance = pull.component_div(&variances);
        let stretch = per_variance.component_mul(&residuals.values);
        let cross = weighted_product(&fitted, &per_variance, &c);
        Local {
            loss: total,
            descent: fitted.tr_mul(&pull),
            curvature: weighted_product(&fitted, &bend, &fitted) - &cross - cross.transpose()
                + weighted_product(&c, &stretch.component_div(&variances), &c)
                - self.error_gram(&stretch),
            information: weighted_product(&fitted, &weight, &fitted),
        }
    }
}

pub fn scale_rows(mut matrix: DMatrix<f64>, factors: &DVector<f64>) -> DMatrix<f64> {
    for mut column in matrix.column_iter_mut() {
        column.component_mul_assign(factors);
    }
    matrix
}

/// A' diag(weights) B.
pub fn weighted_product(
    a: &DMatrix<f64>,
    weights: &DVector<f64>,
    b: &DMatrix<f64>,
) -> DMatrix<f64> {
    a.tr_mul(&scale_rows(b.clone(), weights))
}

/// Newton's method with halved steps. None unless it ends at a proper minimum.
pub fn minimise(
    mut beta: DVector<f64>,
    at: impl Fn(&DVector<f64>) -> Option<Local>,
) -> Option<(DVector<f64>, Local)> {
    let mut here = at(&beta)?;
    for _ in 0..MAX_STEPS {
        let newton = here.curvature.clone().cholesky();
        let convex = newton.is_some();
        let factor = newton.or_else(|| here.information.clone().cholesky())?;
        let mut step = factor.solve(&here.descent);
        if step.dot(&here.descent) < CONVERGED * (1.0 + here.loss) {
            return convex.then(|| (beta + step, here));
        }
        here = (0..40).find_map(|_| {
            let next = at(&(&beta + &step)).filter(|next| next.loss <= here.loss);
            step *= if next.is_some() { 1.0 } else { 0.5 };
            next
        })?;
        beta += step;
    }
    None
}

#[cfg(test)]
pub mod testing {
    use super::*;

    /// Two exposures with effects of 0.5 and -0.2, and errors that all three traits share.
    pub fn two_exposures(ld: Option<DMatrix<f64>>) -> NoisyEffects {
        let wave = |j: usize, speed: f64| (speed * (j + 1) as f64).sin();
        let effects = DMatrix::from_fn(12, 3, |j, column| match column {
            0 => wave(j, 1.0),
            1 => wave(j, 2.3),
            _ => 0.5 * wave(j, 1.0) - 0.2 * wave(j, 2.3) + 0.05 * wave(j, 7.7),
        });
        NoisyEffects {
            effects,
            se: DMatrix::from_fn(12, 3, |j, column| 0.1 + 0.03 * wave(j + column, 3.1)),
            correlation: DMatrix::from_fn(3, 3, |a, b| if a == b { 1.0 } else { 0.3 }),
            ld,
        }
    }

    pub fn assert_derivatives(at: impl Fn(&DVector<f64>) -> Local) {
        let (beta, h) = (DVector::from_vec(vec![0.3, 0.1]), 1e-6);
        let here = at(&beta);
        for k in 0..2 {
            let step = DVector::from_fn(2, |l, _| if l == k { h } else { 0.0 });
            let (up, down) = (at(&(&beta + &step)), at(&(&beta - &step)));
            assert!(((down.loss - up.loss) / (2.0 * h) - here.descent[k]).abs() < 1e-4);
            let change = (down.descent - up.descent) / (2.0 * h);
            assert!((change - here.curvature.column(k)).norm() < 1e-3);
        }
    }

    #[test]
    fn the_derivatives_are_those_of_the_loss() {
        let data = two_exposures(None);
        let loss = |_, t: f64| [t.cosh().ln(), t.tanh(), t.cosh().powi(-2)];
        assert_derivatives(|beta| data.local(beta, 0.01, loss));
    }
}
