//! Constrained maximum likelihood (Xue, Shen and Pan 2021; Lin and Pan 2024).
//!
//! Some variants act on the outcome directly, and BIC chooses which. With LD, a direct effect reaches
//! the marginal effects through its variant's column of LD.

use nalgebra::{DMatrix, DVector};
use rand_distr::{Distribution, StandardNormal};

use super::instruments::{Local, NoisyEffects, Slopes, minimise, scale_rows};
use crate::random::stream;

/// The search starts from the exact fits to this many sets of the strongest variants,
const MAX_STARTS: usize = 12;
/// and follows the best few starts to their minima.
const FOLLOWED: usize = 3;
const MAX_ROUNDS: usize = 50;

/// The best model that was found.
#[derive(Clone, Debug)]
pub struct CmlFit {
    pub slopes: Slopes,
    pub invalid: Vec<bool>,
    /// -2 log likelihood, without its constant.
    pub deviance: f64,
}

/// A search among the sets of invalid variants. `penalty` is BIC's price of each, log n.
pub struct Cml<'a> {
    data: &'a NoisyEffects,
    penalty: f64,
}

impl<'a> Cml<'a> {
    pub fn new(data: &'a NoisyEffects, penalty: f64) -> Self {
        Self { data, penalty }
    }

    /// The maximum of the likelihood with these variants invalid.
    fn fit(&self, invalid: Vec<bool>, start: DVector<f64>) -> Option<CmlFit> {
        let (beta, local) = minimise(start, |beta| self.local(beta, &invalid))?;
        let se = local
            .curvature
            .cholesky()?
            .inverse()
            .diagonal()
            .map(f64::sqrt);
        // Variants that act only on the outcome agree on an endless slope, and must not pass for the valid ones.
        if invalid.contains(&true) && self.least_strength(&beta, &se) < self.penalty {
            return None;
        }
        Some(CmlFit {
            slopes: Slopes { beta, se },
            invalid,
            deviance: 2.0 * local.loss,
        })
    }

    /// The model with the least BIC that a search from many starts finds.
    pub fn select(&self, start: &DVector<f64>) -> Option<CmlFit> {
        let mut best = self.fit(vec![false; self.data.variants()], start.clone());
        // No invalid variant could repay its penalty.
        if best
            .as_ref()
            .is_some_and(|all| all.deviance <= self.penalty)
        {
            return best;
        }
        let own = best.iter().map(|all| all.slopes.beta.clone());
        let mut starts: Vec<_> = (own.chain([start.clone()]).chain(self.exact_fits()))
            .filter_map(|beta| {
                self.choose(&beta)
                    .map(|(bic, invalid)| (bic, invalid, beta))
            })
            .collect();
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = vec![vec![false; self.data.variants()]];
        let mut followed = 0;
        for (_, mut invalid, mut beta) in starts {
            followed += usize::from(!seen.contains(&invalid));
            for _ in 0..MAX_ROUNDS {
                if seen.contains(&invalid) {
                    break;
                }
                seen.push(invalid.clone());
                let Some(fit) = self.fit(invalid, beta) else {
                    break;
                };
                beta = fit.slopes.beta.clone();
                if best
                    .as_ref()
                    .is_none_or(|best| self.bic(&fit) < self.bic(best))
                {
                    best = Some(fit);
                }
                let Some((_, next)) = self.choose(&beta) else {
                    break;
                };
                invalid = next;
            }
            if followed == FOLLOWED {
                break;
            }
        }
        best
    }

    /// The estimates from a pair of redraws of all effects, with opposite errors.
    ///
    /// `roots` are the lower Cholesky factors of the traits' correlation and of the LD.
    pub fn redraw(
        &self,
        start: &DVector<f64>,
        roots: (&DMatrix<f64>, Option<&DMatrix<f64>>),
        seed: u64,
        index: u64,
    ) -> [Option<DVector<f64>>; 2] {
        let (mut random, (rows, columns)) = (stream(seed, index), self.data.effects.shape());
        let mut errors =
            DMatrix::<f64>::from_fn(rows, columns, |_, _| StandardNormal.sample(&mut random))
                * roots.0.transpose();
        if let Some(root) = roots.1 {
            errors = root * errors;
        }
        errors.component_mul_assign(&self.data.se);
        [1.0, -1.0].map(|sign: f64| {
            let mut data = self.data.clone();
            data.effects += &errors * sign;
            Some(Cml::new(&data, self.penalty).select(start)?.slopes.beta)
        })
    }

    /// The χ² of the valid variants' effects on the exposure for which it is least, as the errors imply it.
    fn least_strength(&self, beta: &DVector<f64>, se: &DVector<f64>) -> f64 {
        let weights = self.data.residuals(beta).variances.map(f64::recip);
        let noise = self.data.error_gram(&weights).diagonal() / weights.len() as f64;
        noise
            .zip_map(se, |noise, se| (noise * se * se).recip())
            .min()
    }

    fn bic(&self, fit: &CmlFit) -> f64 {
        fit.deviance + self.penalty * fit.invalid.iter().filter(|&&out| out).count() as f64
    }

    /// The effects that fit each of some small sets of variants exactly. One set may hold no invalid variant.
    fn exact_fits(&self) -> impl Iterator<Item = DVector<f64>> {
        let (data, d) = (self.data, self.data.exposures());
        let effects = match data.ld.clone().and_then(DMatrix::cholesky) {
            Some(ld) => ld.solve(&data.effects),
            None => data.effects.clone(),
        };
        let ranked: Vec<Vec<usize>> = (0..d)
            .map(|exposure| {
                let strength = |j: usize| (effects[(j, exposure)] / data.se[(j, exposure)]).abs();
                let mut order: Vec<usize> = (0..data.variants()).collect();
                order.sort_by(|&a, &b| strength(b).total_cmp(&strength(a)));
                order
            })
            .collect();
        (0..MAX_STARTS.min(data.variants())).filter_map(move |rank| {
            let mut rows = Vec::new();
            for order in &ranked {
                rows.push(*order[rank..].iter().find(|row| !rows.contains(*row))?);
            }
            let chosen = effects.select_rows(&rows);
            chosen.columns(0, d).lu().solve(&chosen.column(d))
        })
    }

    /// The invalid variants that are best at these effects, with their BIC there.
    fn choose(&self, beta: &DVector<f64>) -> Option<(f64, Vec<bool>)> {
        let (residuals, count) = (self.data.residuals(beta), self.data.variants());
        let max_invalid = count.saturating_sub(self.data.exposures() + 1);
        let Some(ld) = &self.data.ld else {
            let squares = residuals
                .values
                .zip_map(&residuals.variances, |e, v| e * e / v);
            let mut invalid: Vec<bool> = squares.iter().map(|&t| t > self.penalty).collect();
            let mut bic: f64 = squares.iter().map(|t| t.min(self.penalty)).sum();
            for _ in max_invalid..invalid.iter().filter(|&&out| out).count() {
                let mildest = (0..count)
                    .filter(|&j| invalid[j])
                    .min_by(|&a, &b| squares[a].total_cmp(&squares[b]))?;
                (invalid[mildest], bic) = (false, bic + squares[mildest] - self.penalty);
            }
            return bic.is_finite().then_some((bic, invalid));
        };
        // Stepwise regression of the residuals, which are the last column, on the columns of LD.
        let mut columns = ld.clone().insert_column(count, 0.0);
        columns.set_column(count, &residuals.values);
        let covariance = (&residuals.shared * residuals.loadings.transpose()).component_mul(ld);
        let whitened = covariance
            .cholesky()?
            .l()
            .solve_lower_triangular(&columns)?;
        let mut gram = whitened.tr_mul(&whitened);
        let (mut invalid, mut size) = (vec![false; count], 0);
        for _ in 0..4 * count {
            let gain = |j: usize| {
                gram[(j, count)].powi(2) / gram[(j, j)] - self.penalty.copysign(gram[(j, j)])
            };
            let moves = (0..count).filter(|&j| (invalid[j] || size < max_invalid) && gain(j) > 0.0);
            let Some(j) = moves.max_by(|&a, &b| gain(a).total_cmp(&gain(b))) else {
                break;
            };
            sweep(&mut gram, j);
            invalid[j] = !invalid[j];
            size = if invalid[j] { size + 1 } else { size - 1 };
        }
        let bic = gram[(count, count)] + self.penalty * size as f64;
        bic.is_finite().then_some((bic, invalid))
    }

    /// Half the deviance, with the true effects on the exposures and the direct effects profiled out.
    fn local(&self, beta: &DVector<f64>, invalid: &[bool]) -> Option<Local> {
        let (data, d) = (self.data, self.data.exposures());
        let Some(ld) = &data.ld else {
            let square = |j: usize, t: f64| {
                if invalid[j] {
                    [0.0; 3]
                } else {
                    [0.5 * t * t, t, 1.0]
                }
            };
            return Some(data.local(beta, 0.0, square));
        };
        let residuals = data.residuals(beta);
        let covariance = (&residuals.shared * residuals.loadings.transpose()).component_mul(ld);
        let mut precision = covariance.cholesky()?.inverse();
        for column in (0..invalid.len())
            .filter(|&j| invalid[j])
            .map(|j| ld.column(j))
        {
            let direction = &precision * column;
            precision.ger(-direction.dot(&column).recip(), &direction, &direction, 1.0);
        }
        let pulls = &precision * &residuals.values;
        let (se, shared) = (data.se.columns(0, d), residuals.shared.columns(0, d));
        let (by_se, by_shared) = (
            scale_rows(se.into(), &pulls),
            scale_rows(shared.into(), &pulls),
        );
        let fitted = data.effects.columns(0, d) - se.component_mul(&(ld * by_shared));
        let spread = ld * &by_se;
        let moved = &fitted - shared.component_mul(&spread);
        Some(Local {
            loss: 0.5 * pulls.dot(&residuals.values),
            descent: fitted.tr_mul(&pulls),
            curvature: moved.tr_mul(&(&precision * &moved))
                - (by_se.tr_mul(&spread)).component_mul(&data.correlation.view((0, 0), (d, d))),
            information: fitted.tr_mul(&(precision * &fitted)),
        })
    }
}

/// Adds a column to the regression that a Gram matrix describes, or takes it out if it is in.
/// A column that is in has a negative diagonal.
fn sweep(gram: &mut DMatrix<f64>, j: usize) {
    let (pivot, column) = (gram[(j, j)], gram.column(j).into_owned());
    gram.ger(-pivot.recip(), &column, &column, 1.0);
    let column = column / pivot.abs();
    gram.set_column(j, &column);
    gram.set_row(j, &column.transpose());
    gram[(j, j)] = -pivot.recip();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::classical::instruments::testing::{assert_derivatives, two_exposures};

    fn decaying(r: f64) -> Option<DMatrix<f64>> {
        Some(DMatrix::from_fn(12, 12, |i, j| {
            r.powi(i.abs_diff(j) as i32)
        }))
    }

    #[test]
    fn the_derivatives_with_ld_are_those_of_the_loss() {
        let data = two_exposures(decaying(0.5));
        let cml = Cml::new(&data, 9.0);
        let invalid: Vec<bool> = (0..12).map(|j| j % 5 == 0).collect();
        assert_derivatives(|beta| cml.local(beta, &invalid).unwrap());
    }

    #[test]
    fn an_identity_matrix_gives_the_fit_without_ld() {
        let [plain, with_ld] = [None, decaying(0.0)].map(|ld| {
            let mut data = two_exposures(ld);
            data.effects[(3, 2)] += 1.0;
            Cml::new(&data, 9.0).select(&DVector::zeros(2)).unwrap()
        });
        assert_eq!(plain.invalid, (0..12).map(|j| j == 3).collect::<Vec<_>>());
        assert_eq!(plain.invalid, with_ld.invalid);
        assert!((plain.slopes.beta - with_ld.slopes.beta).norm() < 1e-9);
        assert!((plain.slopes.se - with_ld.slopes.se).norm() < 1e-7);
    }
}
