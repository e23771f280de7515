//! The sparse model on outcomes' summary statistics, with X'X rebuilt from their errors and LD.

use std::borrow::Cow;
use std::sync::LazyLock;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::quiet::Bank;
use super::{Instruments, Outcome, Posterior, Region, Settings, fit};
use crate::error::require;
use crate::instruments::Joint;
use crate::ld::{Ld, StudyLd, View, select_signals};
use crate::simd::Path;
use crate::subsets::Noise;
use crate::{Control, Result};

/// X'X is put on the scale of this many people, whatever the outcome's unit and size.
const PEOPLE: f64 = 1e4;
/// The models of the bank take all variants to be tested in the same people, up to this ratio.
const EVEN_SIZES: f64 = 1.2;

/// See `effective_people`.
const COLLINEAR_TRUST: f64 = 15.0;
const UNSEEN_CARRIERS: f64 = 2.0;
/// A finding whose effects, taken singly, would explain this many times what they do together is
/// fitted again, with each of these shares of the effective people in turn.
const MAX_CANCELLING: f64 = 2.0;
const MAX_DOUBTED_P: f64 = 0.05;
const TRUSTS: [f64; 3] = [1.0, 0.3, 0.1];
/// Even a study's own LD misfits statistics that were rounded, and is then taken to be from so many.
const DOUBTED_EXACT: f64 = 50_000.0;

/// Outcomes at the LD's variants.
pub trait Statistics: Sync {
    fn outcomes(&self) -> usize;
    /// The variants' effects, with NaN for the absent ones, their standard errors and sample sizes.
    fn of(&self, outcome: usize) -> [Cow<'_, [f64]>; 3];
}

/// `variances` are those of the variants' allele counts. An outcome has no posterior if it lacks an
/// instrument or the predicted exposure does not vary. Each is fitted as it would be alone.
pub fn fit_summaries(
    ld: &View,
    variances: &[f64],
    joint: &Joint,
    statistics: &impl Statistics,
    seeds: &[u64],
    settings: &Settings,
    control: &Control,
) -> Result<Vec<Option<Posterior>>> {
    joint.check(ld.variants())?;
    settings.prior.check()?;
    let matches = variances.len() == ld.variants() && seeds.len() == statistics.outcomes();
    require(matches, || {
        "Each variant needs a frequency, and each outcome a seed.".into()
    })?;
    let even = StudyLd::new(ld, &vec![1.0; variances.len()])?;
    let people: Vec<f64> = variances
        .iter()
        .map(|&variance| effective_people(ld.people(), variance))
        .collect();
    let region = SummaryRegion::new(
        &even,
        variances.iter().map(|v| v * PEOPLE).collect(),
        &people,
    );
    let bank = LazyLock::new(|| {
        Bank::new(
            &region,
            &Instruments::new(&region, joint)?,
            settings,
            Path::chosen(),
        )
    });
    let fit_outcome = |(outcome, &seed): (usize, &u64)| {
        control.check()?;
        let [beta, se, sizes] = statistics.of(outcome);
        let row = |variant: usize| [beta[variant], se[variant], sizes[variant]];
        let chi2 = beta
            .iter()
            .zip(se.iter())
            .map(|(beta, se)| (beta / se).powi(2));
        let quiet = Bank::if_quiet(&bank, &chi2.collect::<Vec<_>>());
        if let Some(posterior) = quiet.and_then(|bank| fit_quiet(bank, ld, joint, row)) {
            return Ok(Some(posterior));
        }
        let rows: Vec<[f64; 3]> = (0..beta.len()).map(row).collect();
        fit_by_chain(ld, variances, joint, &rows, seed, settings, control)
    };
    seeds.par_iter().enumerate().map(fit_outcome).collect()
}

/// How many people a variant's correlations are in effect known from. Infinite for exact LD.
///
/// A correlation rests on the variant's h heterozygotes. And allele counts have exact linear
/// dependencies, which the reference and the study standardise by SDs that differ by about 1/√h.
/// A model of many variants would read that misfit as signal, so past 225 they count as 15 √h.
fn effective_people(people: f64, variance: f64) -> f64 {
    let heterozygotes = (people * variance).max(1.0);
    match people > 0.0 {
        true => heterozygotes.min(COLLINEAR_TRUST * heterozygotes.sqrt()),
        false => f64::INFINITY,
    }
}

/// The variance of the z-scores about what a model of their signals expects.
fn noise_of(ld: &impl Ld, z: &[f64], people: &[f64]) -> f64 {
    let signals = select_signals(ld, z);
    let (mut errors, mut total) = (0.0, f64::MIN_POSITIVE);
    for variant in signals.variants {
        errors += z[variant].powi(2) / people[variant];
        total += z[variant].powi(2);
    }
    1.0 + signals.explained * errors / total
}

/// The diagonal of X'X over the outcome's variance.
fn information(&[beta, se, size]: &[f64; 3]) -> f64 {
    (se * se + beta * beta / size).recip()
}

fn fit_quiet(
    bank: &Bank,
    ld: &View,
    joint: &Joint,
    row: impl Fn(usize) -> [f64; 3],
) -> Option<Posterior> {
    let used = bank.variants().iter().map(|&variant| row(variant));
    let sizes = used
        .clone()
        .filter(|row| !row[0].is_nan())
        .map(|row| row[2]);
    if sizes.clone().fold(0.0, f64::max) > EVEN_SIZES * sizes.fold(f64::INFINITY, f64::min) {
        return None;
    }
    let z: Vec<f64> = used.map(|row| row[0] * information(&row).sqrt()).collect();
    // So weak a signal adds a few hundredths to the noise, and a common variant's share stands for it.
    let strongest = z.iter().fold(0.0, |most, z| (z * z).max(most));
    let sd = (1.0 + strongest / effective_people(ld.people(), 0.5)).sqrt();
    let score = |(&variant, beta): (&usize, &f64)| beta * information(&row(variant)).sqrt() / sd;
    let score: Vec<f64> = joint.selected.iter().zip(&joint.beta).map(score).collect();
    bank.fit(&z.iter().map(|z| z / sd).collect::<Vec<_>>(), &score)
}

fn fit_by_chain(
    ld: &View,
    variances: &[f64],
    joint: &Joint,
    rows: &[[f64; 3]],
    seed: u64,
    settings: &Settings,
    control: &Control,
) -> Result<Option<Posterior>> {
    let present: Vec<usize> = (0..rows.len())
        .filter(|&at| !rows[at][0].is_nan())
        .collect();
    let selected = joint
        .selected
        .iter()
        .map(|at| present.binary_search(at).ok());
    let Some(selected) = selected.collect() else {
        return Ok(None);
    };
    let of_present = |value: &dyn Fn(usize) -> f64| present.iter().map(|&at| value(at)).collect();
    let mut people: Vec<f64> = of_present(&|at| information(&rows[at]) / variances[at]);
    let middle = people.len() / 2;
    let rescale = PEOPLE / *people.select_nth_unstable_by(middle, f64::total_cmp).1;
    let squares: Vec<f64> = of_present(&|at| information(&rows[at]) * rescale);
    let xty: Vec<f64> = of_present(&|at| rows[at][0] * information(&rows[at]) * rescale);
    let z: Vec<f64> = of_present(&|at| rows[at][0] * information(&rows[at]).sqrt());
    let view = ld.take(&present);
    let study = StudyLd::new(&view, &of_present(&|at| rows[at][2]))?;
    let joint = Joint {
        selected,
        ..joint.clone()
    };
    let mut posterior = None;
    for trust in TRUSTS {
        let trusted = if ld.people() == 0.0 && trust < 1.0 {
            DOUBTED_EXACT
        } else {
            ld.people()
        };
        let people: Vec<f64> = of_present(&|at| effective_people(trusted, variances[at]) * trust);
        let region = SummaryRegion::new(&study, squares.clone(), &people);
        let Some(instruments) = Instruments::new(&region, &joint) else {
            return Ok(None);
        };
        let variance = noise_of(&study, &z, &people) * rescale;
        let outcome = Outcome {
            xty: &xty,
            noise: Noise::Known { variance },
            seed,
        };
        let found = fit(
            &region,
            &instruments,
            &outcome,
            settings,
            Path::chosen(),
            control,
        )?;
        let is_sound = !fits_misfit(&found, &region, &joint, &xty);
        posterior = Some(found.among(&present));
        if is_sound {
            break;
        }
    }
    Ok(posterior)
}

/// Whether a finding rests on large effects that cancel. Imputation and rounding put errors of a
/// percent or so into strong z-scores, and only such effects can fit those.
fn fits_misfit(found: &Posterior, region: &impl Region, joint: &Joint, xty: &[f64]) -> bool {
    let likely = found
        .pleiotropic_variants
        .iter()
        .filter(|(_, probability)| *probability > 0.5);
    let mut variants: Vec<usize> = likely.map(|&(variant, _)| variant).collect();
    if found.p > MAX_DOUBTED_P || variants.is_empty() {
        return false;
    }
    let direct = variants.len();
    variants.extend(&joint.selected);
    let products = variants
        .iter()
        .flat_map(|&variant| region.products(variant, &variants));
    let gram = DMatrix::from_iterator(variants.len(), variants.len(), products);
    // The instruments act as one column, the predicted exposure.
    let mut columns = DMatrix::identity(variants.len(), direct + 1);
    columns
        .view_mut((direct, direct), (joint.beta.len(), 1))
        .copy_from_slice(&joint.beta);
    let gram = columns.tr_mul(&(gram * &columns));
    let xty = columns.tr_mul(&DVector::from_fn(variants.len(), |i, _| xty[variants[i]]));
    let squares = gram.diagonal();
    gram.cholesky().is_none_or(|factor| {
        let effects = factor.solve(&xty);
        effects.component_mul(&effects).dot(&squares) > MAX_CANCELLING * effects.dot(&xty)
    })
}

struct SummaryRegion<'a, L> {
    ld: &'a L,
    squares: Vec<f64>,
    /// Their roots, times each variant's factor on its correlations.
    roots: Vec<f64>,
}

impl<'a, L> SummaryRegion<'a, L> {
    fn new(ld: &'a L, squares: Vec<f64>, people: &[f64]) -> Self {
        let root =
            |(square, people): (&f64, &f64)| (square / (1.0 + UNSEEN_CARRIERS / people)).sqrt();
        let roots = squares.iter().zip(people).map(root).collect();
        SummaryRegion { ld, squares, roots }
    }
}

impl<L: Ld> Region for SummaryRegion<'_, L> {
    fn people(&self) -> f64 {
        PEOPLE
    }

    fn squares(&self) -> &[f64] {
        &self.squares
    }

    fn products(&self, variant: usize, targets: &[usize]) -> Vec<f64> {
        let mut row = self.ld.correlations(variant, targets);
        for (r, &target) in row.iter_mut().zip(targets) {
            *r = match target == variant {
                true => self.squares[variant],
                false => *r * self.roots[variant] * self.roots[target],
            };
        }
        row
    }
}
