//! Checks an outcome's peaks against the LD.

use std::ops::Range;

use crate::ld::View;
use crate::ld::check::{Checked, Fit, MIN_CHECKED_Z, check};
use crate::simd::{Path, rare_places};
use crate::{Control, Result, dispatch};

/// A peak's variants are checked together, as far as this many bases from its strong ones.
pub(super) const PEAK_FLANK: i64 = 500_000;

/// The fit numbers the variants from the peak's first.
pub struct Peak {
    pub variants: Range<usize>,
    pub fit: Fit,
}

/// Each peak is checked alone. The effects that contradict the LD become NaN, and so does a whole
/// peak that it does not fit.
pub fn check_peaks(
    beta: &mut [f64],
    se: &[f64],
    sizes: &[f64],
    positions: &[i64],
    ld: &View,
    control: &Control,
) -> Result<Vec<Peak>> {
    let is_strong = |beta: f64, se: f64| beta.abs() >= MIN_CHECKED_Z * se;
    let strong = dispatch!(Path::chosen(), |simd| rare_places(beta, se, is_strong));
    let strong: Vec<i64> = strong.into_iter().map(|at| positions[at]).collect();
    let peak = |run: &[i64]| {
        let first = |position: i64| positions.partition_point(|&at| at < position);
        let variants = first(run[0] - PEAK_FLANK)..first(run[run.len() - 1] + PEAK_FLANK);
        let z: Vec<f64> = variants.clone().map(|at| beta[at] / se[at]).collect();
        (ld.take(&variants.clone().collect::<Vec<_>>()), z, variants)
    };
    let peaks: Vec<_> = strong
        .chunk_by(|a, b| b - a <= 2 * PEAK_FLANK)
        .map(peak)
        .collect();
    let checked = peaks.iter().map(|(ld, z, variants)| Checked {
        ld,
        z,
        sizes: &sizes[variants.clone()],
    });
    let fits = check(&checked.collect::<Vec<_>>(), control)?;
    let judged = |((_, _, variants), fit): ((_, _, Range<usize>), Fit)| {
        let own = &mut beta[variants.clone()];
        match fit.fits {
            true => fit.mismatched.iter().for_each(|&at| own[at] = f64::NAN),
            false => own.fill(f64::NAN),
        }
        Peak { variants, fit }
    };
    Ok(peaks.into_iter().zip(fits).map(judged).collect())
}
