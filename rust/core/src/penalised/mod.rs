//! Lasso and elastic-net paths on cross-products, of which cross-validation needs many.
//!
//! `gram` is X'X, whole and symmetric, and `xy` is X'y.

mod descent;
mod homotopy;

pub use descent::elastic_net_path;
pub use homotopy::{Knots, lasso_knots};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subsets::testing::Design;

    fn problems() -> impl Iterator<Item = (Vec<f64>, Vec<f64>)> {
        let few = Design {
            observations: 6,
            ..Design::WEAK
        };
        [Design::WEAK, Design::STRONG, few]
            .into_iter()
            .map(|design| {
                let regression = design.build();
                (regression.gram.as_slice().to_vec(), regression.xty.to_vec())
            })
    }

    /// How far `effects` are from the conditions of Karush, Kuhn and Tucker, relative to X'y.
    fn violation(gram: &[f64], xy: &[f64], effects: &[f64], (l1, l2): (f64, f64)) -> f64 {
        let gap = |(j, column): (usize, &[f64])| {
            let fitted: f64 = column.iter().zip(effects).map(|(a, b)| a * b).sum();
            let pull = xy[j] - fitted - l2 * effects[j];
            if effects[j] == 0.0 {
                pull.abs() - l1
            } else {
                (pull - l1.copysign(effects[j])).abs()
            }
        };
        let gaps = gram.chunks_exact(xy.len()).enumerate().map(gap);
        gaps.fold(0.0, f64::max) / largest(xy)
    }

    fn largest(values: &[f64]) -> f64 {
        values.iter().fold(0.0, |most, value| value.abs().max(most))
    }

    #[test]
    fn every_knot_is_optimal_and_the_path_ends_at_the_least_penalty() {
        for (gram, xy) in problems() {
            let least = 1e-4 * largest(&xy);
            let knots = lasso_knots(&gram, &xy, least, 200);
            assert!(knots.penalties.len() > 3 && knots.penalties.is_sorted_by(|a, b| a >= b));
            assert!((knots.penalties.last().unwrap() / least - 1.0).abs() < 1e-6);
            for (&penalty, effects) in knots.penalties.iter().zip(knots.effects.chunks(xy.len())) {
                assert!(violation(&gram, &xy, effects, (penalty, 0.0)) < 1e-9);
            }
        }
    }

    #[test]
    fn each_elastic_net_of_a_path_is_optimal() {
        for (gram, xy) in problems() {
            let penalties = [0.5, 0.1, 0.01].map(|share| (share * largest(&xy), share * gram[0]));
            let path = elastic_net_path(&gram, &xy, &vec![1.0; xy.len()], &penalties, 1e-20);
            for (effects, pair) in path.chunks(xy.len()).zip(penalties) {
                assert!(largest(effects) > 0.0 && violation(&gram, &xy, effects, pair) < 1e-8);
            }
        }
    }

    #[test]
    fn an_outcome_of_zeros_selects_nothing() {
        let knots = lasso_knots(&[2.0, 1.0, 1.0, 2.0], &[0.0, 0.0], 0.0, 10);
        assert_eq!(knots.effects, [0.0, 0.0]);
    }
}
