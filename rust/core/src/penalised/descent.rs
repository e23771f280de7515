//! The elastic net by coordinate descent.

use crate::dispatch;
use crate::simd::{Path, Simd, add_scaled, dot};

const MAX_SWEEPS: usize = 10_000;

/// Minimises RSS / 2 + l1 |b|₁ + l2 |b|² / 2 for each pair (l1, l2) in turn, from `start`.
/// A fit ends when no step of a sweep changes the fitted values by `tolerance` in squared length.
pub fn elastic_net_path(
    gram: &[f64],
    xy: &[f64],
    start: &[f64],
    penalties: &[(f64, f64)],
    tolerance: f64,
) -> Vec<f64> {
    dispatch!(Path::chosen(), |simd| descend(
        simd, gram, xy, start, penalties, tolerance
    ))
}

#[inline(always)]
fn descend(
    simd: impl Simd,
    gram: &[f64],
    xy: &[f64],
    start: &[f64],
    penalties: &[(f64, f64)],
    tolerance: f64,
) -> Vec<f64> {
    let (mut effects, mut unexplained, mut path) = (start.to_vec(), xy.to_vec(), Vec::new());
    for (j, column) in gram.chunks_exact(xy.len()).enumerate() {
        unexplained[j] -= dot(simd, column, start);
    }
    for &(l1, l2) in penalties {
        for _ in 0..MAX_SWEEPS {
            let mut largest = 0.0_f64;
            for (j, column) in gram.chunks_exact(xy.len()).enumerate() {
                let pull = unexplained[j] + column[j] * effects[j];
                let effect = if pull.abs() > l1 {
                    (pull - l1.copysign(pull)) / (column[j] + l2)
                } else {
                    0.0
                };
                let step = effect - effects[j];
                if step != 0.0 {
                    add_scaled(simd, &mut unexplained, -step, column);
                    effects[j] = effect;
                    largest = largest.max(column[j] * step * step);
                }
            }
            if largest <= tolerance {
                break;
            }
        }
        path.extend_from_slice(&effects);
    }
    path
}
