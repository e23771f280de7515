//! The sum of single effects (Wang et al. 2020) on z-scores (Zou et al. 2022).

mod products;
mod sets;
mod single_effect;

use products::{Product, Products};
pub use sets::CredibleSet;
pub use single_effect::SingleEffect;

use crate::error::require;
use crate::ld::Ld;
use crate::simd::{Padded, Path, Simd, add_scaled, dot};
use crate::{Control, Result, dispatch};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub effects: usize,
    /// Of an effect, in z-scores. By default each effect's is that of maximum likelihood.
    pub prior_variance: Option<f64>,
    /// Where the likelihood falls as the variance leaves 0, susieR's search finds a later peak only
    /// if the likelihood is above the null's at one of these variances. Without them, every peak is found.
    pub probes: Option<[f64; 2]>,
    pub coverage: f64,
    pub min_purity: f64,
    pub max_iterations: usize,
    /// The change in the evidence lower bound at which the fit has converged.
    pub tolerance: f64,
}

pub struct Fit {
    pub effects: Vec<SingleEffect>,
    pub sets: Vec<CredibleSet>,
    /// Against the model with no effect.
    pub lower_bound: f64,
    pub iterations: usize,
    pub converged: bool,
}

/// `weights` are the variants' prior weights. A variant whose z is NaN has none.
pub fn fit(
    ld: &impl Ld,
    z: &[f64],
    weights: &[f64],
    settings: Settings,
    path: Path,
    control: &Control,
) -> Result<Fit> {
    let count = ld.variants();
    require(z.len() == count && weights.len() == count, || {
        "Each variant needs a z-score and a prior weight.".into()
    })?;
    let weight = |j: usize| if z[j].is_nan() { 0.0 } else { weights[j] };
    let total: f64 = (0..count).map(weight).sum();
    require(total > 0.0 && total.is_finite(), || {
        "No variant has both an effect and a prior weight above 0.".into()
    })?;
    let log_prior = Padded::from_fn(count, f64::NEG_INFINITY, |j| (weight(j) / total).ln());
    let z = Padded::from_fn(count, 0.0, |j| if z[j].is_nan() { 0.0 } else { z[j] });
    let mut fit = dispatch!(path, |simd| iterate(
        simd, ld, &z, &log_prior, settings, control
    ))?;
    fit.sets = sets::credible_sets(ld, &fit.effects, settings);
    Ok(fit)
}

/// Refits each effect in turn to what the others leave.
#[inline(always)]
fn iterate(
    simd: impl Simd,
    ld: &impl Ld,
    z: &Padded,
    log_prior: &Padded,
    settings: Settings,
    control: &Control,
) -> Result<Fit> {
    let count = z.len();
    let mut effects = vec![SingleEffect::none(count); settings.effects];
    let (values, left_out) = (vec![0.0; count], vec![0.0; count]);
    let mut fitted = vec![Product { values, left_out }; settings.effects];
    let mut products = Products::new(ld);
    let (mut residual, mut total) = (z.clone(), vec![0.0; count]);
    let (mut lower_bound, mut iterations, mut converged) = (f64::NEG_INFINITY, 0, false);
    while iterations < settings.max_iterations && !converged {
        control.check()?;
        // Whether the last effect found nothing in the residual as it stands.
        let mut exhausted = false;
        for (effect, fitted) in effects.iter_mut().zip(&mut fitted) {
            if effect.prior_variance > 0.0 {
                add_scaled(simd, &mut residual, 1.0, &fitted.values);
                add_scaled(simd, &mut total, -1.0, &effect.mean);
            } else if exhausted {
                continue;
            }
            // An effect's own LD does not bear on its position, so only the others' adds error.
            let others = dot(simd, &total, z) - dot(simd, &total, &residual);
            let noise = ld.noise_variance(others.max(0.0));
            effect.refit(simd, &residual, noise, log_prior, settings);
            exhausted = effect.prior_variance == 0.0;
            if !exhausted {
                products.multiply(simd, &effect.mean, fitted);
                add_scaled(simd, &mut residual, -1.0, &fitted.values);
                add_scaled(simd, &mut total, 1.0, &effect.mean);
            }
        }
        let (with_z, with_residual) = (dot(simd, &total, z), dot(simd, &total, &residual));
        let (mut likelihood, mut divergence) = (0.5 * (with_z + with_residual), 0.0);
        for (effect, fitted) in effects.iter().zip(&fitted) {
            if effect.prior_variance > 0.0 {
                likelihood += 0.5 * (dot(simd, &effect.mean, &fitted.values) - effect.mean_square);
                // With this, what the products leave out changes the bound only in the second order.
                let left_out = &fitted.left_out;
                let by_all = dot(simd, left_out, z) - dot(simd, left_out, &residual);
                likelihood += 0.5 * (dot(simd, left_out, &fitted.values) - by_all);
                divergence += effect.divergence;
            }
        }
        let bound = likelihood / ld.noise_variance((with_z - with_residual).max(0.0)) - divergence;
        converged = (bound - lower_bound).abs() < settings.tolerance;
        (lower_bound, iterations) = (bound, iterations + 1);
    }
    Ok(Fit {
        effects,
        sets: Vec::new(),
        lower_bound,
        iterations,
        converged,
    })
}
