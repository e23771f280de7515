//! Gathers each exposure in its window, and checks it against the LD.

use std::f64::consts::{FRAC_PI_2, LN_10};
use std::ops::Range;

use rayon::prelude::*;

use super::outcomes::PEAK_FLANK;
use super::rows::{Column, Rows};
use crate::classical::tails::t_quantile;
use crate::ld::check::{BATCH, Checked, Fit, MIN_CHECKED_Z, UNCHECKED, check};
use crate::ld::{Ld, View};
use crate::special::median;
use crate::{Control, Result};

const PROXY_R2: f64 = 0.8;

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub positions: &'a [i64],
    /// Of the reference, for the rows that state none.
    pub frequencies: &'a [f64],
    /// None if the traits cannot be checked against it.
    pub ld: Option<&'a View<'a>>,
}

pub struct Window {
    /// The first and last place, and the variants between them.
    pub bounds: [i64; 2],
    pub variants: Range<usize>,
}

/// Its rows, in the order of the variants.
#[derive(Default)]
pub struct Exposure {
    pub variants: Vec<usize>,
    pub beta: Vec<f64>,
    pub se: Vec<f64>,
    pub sizes: Vec<f64>,
    /// These are empty, and the variance NaN, unless it is gathered in full.
    pub eaf: Vec<f64>,
    pub neg_log10_p: Vec<f64>,
    pub sign: Vec<f64>,
    /// The median of what its rows imply, aligned or not, as COJO takes it.
    pub variance: f64,
}

#[derive(Clone, Copy)]
pub enum Loss {
    ContradictsLd,
    TagsLostLead,
}

/// What was found of an exposure on the way.
pub struct Seen {
    /// The |z| and the place of its strongest row, whether or not that could be used.
    pub lead: Option<(f64, i64)>,
    pub fit: Fit,
    /// The |z| of the best that is left, if that row could not be used and was far stronger.
    pub kept_z: Option<f64>,
    pub dropped: Vec<(usize, Loss)>,
}

/// Takes each exposure that has a row, and that the LD fits, through `finish`.
pub fn each_exposure<T: Send>(
    rows: &Rows,
    windows: &[Window],
    region: Region,
    in_full: bool,
    control: &Control,
    finish: impl Fn(Exposure) -> Result<T> + Sync,
) -> Result<Vec<(Seen, Option<T>)>> {
    let mut found = Vec::new();
    for first in (0..windows.len()).step_by(BATCH) {
        control.check()?;
        let gather = |spread: &mut Vec<f64>, number: usize| {
            let mut exposure =
                Exposure::gather(rows, number, &windows[number], region, in_full, spread);
            let lead;
            (lead, exposure.variance) = survey(rows, number, windows[number].bounds, in_full);
            let z: Vec<f64> = exposure.z().collect();
            let has_signal = z.iter().any(|z| z.abs() >= MIN_CHECKED_Z);
            let ld = region
                .ld
                .filter(|_| has_signal)
                .map(|ld| ld.take(&exposure.variants));
            (exposure, lead, z, ld)
        };
        let batch = (first..windows.len().min(first + BATCH)).into_par_iter();
        let gathered: Vec<_> = batch
            .map_init(|| vec![0.0; rows.variants], gather)
            .collect();
        let checked = gathered.iter().filter_map(|(exposure, _, z, ld)| {
            Some(Checked {
                ld: ld.as_ref()?,
                z,
                sizes: &exposure.sizes,
            })
        });
        let mut fits = check(&checked.collect::<Vec<_>>(), control)?.into_iter();
        let each = gathered.into_iter().map(|(exposure, lead, _, ld)| {
            let fit = ld.and_then(|_| fits.next()).unwrap_or(UNCHECKED);
            (
                exposure,
                Seen {
                    lead,
                    fit,
                    kept_z: None,
                    dropped: Vec::new(),
                },
            )
        });
        let finished = each
            .collect::<Vec<_>>()
            .into_par_iter()
            .map(|(mut exposure, mut seen)| {
                control.check()?;
                if !seen.fit.fits || exposure.variants.is_empty() {
                    return Ok((seen, None));
                }
                exposure.remove(&seen.fit.mismatched, Loss::ContradictsLd, &mut seen.dropped);
                exposure.remove_tags_of_lost_lead(region, &mut seen);
                Ok((seen, Some(finish(exposure)?)))
            });
        found.extend(finished.collect::<Result<Vec<_>>>()?);
    }
    Ok(found)
}

impl Exposure {
    /// `spread` has room for a value at each of the region's variants.
    fn gather(
        rows: &Rows,
        number: usize,
        window: &Window,
        region: Region,
        in_full: bool,
        spread: &mut [f64],
    ) -> Self {
        rows.gather(number, Column::Sign, spread);
        let mut variants = Vec::with_capacity(window.variants.len());
        variants.extend(window.variants.clone().filter(|&at| !spread[at].is_nan()));
        let mut column = |column: Column| -> Vec<f64> {
            rows.gather(number, column, spread);
            variants.iter().map(|&at| spread[at]).collect()
        };
        let mut exposure = Exposure {
            beta: column(Column::Beta),
            se: column(Column::Se),
            sizes: (rows.one_size(number))
                .map_or_else(|| column(Column::Size), |size| vec![size; variants.len()]),
            ..Exposure::default()
        };
        if in_full {
            [exposure.eaf, exposure.neg_log10_p, exposure.sign] =
                [Column::Eaf, Column::NegLog10P, Column::Sign].map(column);
            for (eaf, &variant) in exposure
                .eaf
                .iter_mut()
                .zip(&variants)
                .filter(|one| one.0.is_nan())
            {
                *eaf = region.frequencies[variant];
            }
        }
        Exposure {
            variants,
            ..exposure
        }
    }

    pub fn z(&self) -> impl Iterator<Item = f64> {
        std::iter::zip(&self.beta, &self.se).map(|(beta, se)| beta / se)
    }

    fn remove(&mut self, rows: &[usize], loss: Loss, dropped: &mut Vec<(usize, Loss)>) {
        fn keep<T>(values: &mut Vec<T>, is_kept: &[bool]) {
            let mut is_kept = is_kept.iter();
            values.retain(|_| is_kept.next() == Some(&true));
        }
        if rows.is_empty() {
            return;
        }
        let mut is_kept = vec![true; self.variants.len()];
        rows.iter().for_each(|&row| is_kept[row] = false);
        dropped.extend(rows.iter().map(|&row| (self.variants[row], loss)));
        keep(&mut self.variants, &is_kept);
        for values in [
            &mut self.beta,
            &mut self.se,
            &mut self.sizes,
            &mut self.eaf,
            &mut self.neg_log10_p,
            &mut self.sign,
        ] {
            keep(values, &is_kept);
        }
    }

    /// What a lost variant has beyond its best proxy shows in its other tags, where no LD can tell it from signals.
    fn remove_tags_of_lost_lead(&mut self, region: Region, seen: &mut Seen) {
        let (Some(ld), Some((lead, place))) = (region.ld, seen.lead) else {
            return;
        };
        let needed = (PROXY_R2 * lead * lead).min(lead * lead - MIN_CHECKED_Z.powi(2));
        if !self.z().all(|z| z * z < needed) {
            return;
        }
        let (z, position): (Vec<f64>, _) =
            (self.z().map(f64::abs).collect(), i64::from(place as u32));
        let is_near =
            |&row: &usize| (region.positions[self.variants[row]] - position).abs() <= PEAK_FLANK;
        let mut tags: Vec<usize> = (0..z.len()).filter(is_near).collect();
        if let Some(&best) = tags.iter().rev().max_by(|&&a, &&b| z[a].total_cmp(&z[b])) {
            let r = ld.correlations(self.variants[best], &self.variants);
            tags.retain(|&row| r[row] * r[row] < PROXY_R2);
        }
        seen.kept_z = z.into_iter().reduce(f64::max);
        self.remove(&tags, Loss::TagsLostLead, &mut seen.dropped);
    }
}

/// Of all a trait's rows between two places, aligned or not: the lead, and if asked the variance that they imply.
fn survey(
    rows: &Rows,
    number: usize,
    [first, last]: [i64; 2],
    with_variance: bool,
) -> (Option<(f64, i64)>, f64) {
    let (mut lead, mut implied) = ((-1.0, 0), Vec::new());
    for (mapped, stretch) in rows.of(number).filter(|one| !one.0.matched.is_flipped) {
        let (piece, matched) = (mapped.piece, mapped.matched);
        piece.visit(&stretch.rows, |row, site| {
            let code = piece.codes[site] as usize;
            let (place, beta, se) = (matched.places[code], piece.beta.at(row), piece.se.at(row));
            if place < first || place > last {
                return;
            }
            let z = match (beta / se).abs() {
                z if z.is_nan() => z_of_p(piece.neg_log10_p.map_or(0.0, |p| p.at(row).max(0.0))),
                z => z,
            };
            if z > lead.0 || (z == lead.0 && place < lead.1) {
                lead = (z, place);
            }
            if with_variance {
                let stated = piece.frequency(row, site);
                let eaf = if stated.is_nan() {
                    matched.matched_eaf[code]
                } else {
                    stated
                };
                let of_genotype = if matched.is_standardised[code] {
                    1.0
                } else {
                    2.0 * eaf * (1.0 - eaf)
                };
                let n = piece.n.map_or(stretch.size, |n| n.at(row));
                let variance = of_genotype * n * (se * se + beta * beta / (n - 1.0));
                if variance > 0.0 && variance.is_finite() {
                    implied.push(variance);
                }
            }
        });
    }
    ((lead.0 >= 0.0).then_some(lead), median(&mut implied))
}

/// Past what a double holds, the tail's leading terms are close enough.
fn z_of_p(neg_log10_p: f64) -> f64 {
    if neg_log10_p < 300.0 {
        return -t_quantile(0.5 * 10f64.powf(-neg_log10_p), f64::INFINITY);
    }
    let square = 2.0 * LN_10 * neg_log10_p.min(1e300);
    (square - (square * FRAC_PI_2).ln()).sqrt()
}
