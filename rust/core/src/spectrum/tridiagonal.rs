//! The implicit QL iteration on a symmetric tridiagonal matrix.

use nalgebra::DMatrix;

use super::Spectrum;
use crate::error::require;
use crate::simd::Path;
use crate::{Control, Result, dispatch};

const MAX_SWEEPS: usize = 200;

pub(super) struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// Entry i joins i and i + 1. The last is 0.
    pub subdiagonal: Vec<f64>,
    /// A row for each vector.
    pub vectors: DMatrix<f64>,
}

pub(super) fn diagonalise(
    mut matrix: Tridiagonal,
    path: Path,
    control: &Control,
) -> Result<Spectrum> {
    let size = matrix.diagonal.len();
    let norm = matrix
        .diagonal
        .iter()
        .chain(&matrix.subdiagonal)
        .fold(0.0, |most, value| value.abs().max(most));
    for first in 0..size {
        control.check()?;
        for sweep in 0.. {
            let negligible = |value: &f64| value.abs() <= f64::EPSILON * norm;
            let joined = matrix.subdiagonal[first..size - 1]
                .iter()
                .take_while(|value| !negligible(value))
                .count();
            if joined == 0 {
                break;
            }
            require(sweep < MAX_SWEEPS, || {
                "A matrix holds values that are not finite.".into()
            })?;
            dispatch!(path, |_simd| matrix.sweep(first, first + joined));
        }
    }
    Ok(Spectrum {
        eigenvalues: matrix.diagonal,
        projections: matrix.vectors,
    })
}

impl Tridiagonal {
    /// Chases the bulge of Wilkinson's shift from `last` up to `first`.
    #[inline(always)]
    fn sweep(&mut self, first: usize, last: usize) {
        let (d, e) = (&mut self.diagonal, &mut self.subdiagonal);
        let (count, vectors) = (self.vectors.nrows(), self.vectors.as_mut_slice());
        let gap = (d[first + 1] - d[first]) / (2.0 * e[first]);
        let mut lead =
            d[last] - d[first] + e[first] / (gap + (gap * gap + 1.0).sqrt().copysign(gap));
        let (mut sin, mut cos, mut moved) = (1.0, 1.0, 0.0);
        for i in (first..last).rev() {
            let (bulge, coupling) = (sin * e[i], cos * e[i]);
            let squared = bulge * bulge + lead * lead;
            if squared == 0.0 {
                d[i + 1] -= moved;
                (e[i + 1], e[last]) = (0.0, 0.0);
                return;
            }
            // The root and the reciprocal do not wait for each other.
            let length = squared.sqrt();
            let scale = length * squared.recip();
            (e[i + 1], sin, cos) = (length, bulge * scale, lead * scale);
            let lower = d[i + 1] - moved;
            let turned = (d[i] - lower) * sin + 2.0 * cos * coupling;
            moved = sin * turned;
            d[i + 1] = lower + moved;
            lead = cos * turned - coupling;
            let (upper, lower) = vectors[i * count..(i + 2) * count].split_at_mut(count);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                (*upper, *lower) = (cos * *upper - sin * *lower, sin * *upper + cos * *lower);
            }
        }
        d[first] -= moved;
        (e[first], e[last]) = (lead, 0.0);
    }
}
