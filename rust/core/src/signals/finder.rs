//! Stepwise selection along a stretch of any length.
//!
//! A lead is conditioned on, and adds the error of its LD, only within its span. So the work is
//! linear in the length, and a signal changes nothing where it is in no LD.

use std::borrow::Cow;
use std::ops::Range;

use crate::error::require;
use crate::ld::{Ld, MIN_OWN_SHARE, SamplingError, StudyLd, View, highest};
use crate::simd::{Path, rare_places};
use crate::{Result, dispatch};

/// No LD is sought further than this many bases from a lead.
pub const LD_REACH: i64 = 3_000_000;
/// Most leads are chance, and are below genome-wide significance. Their LD is sought only so far,
/// unless it goes on to half of that.
const WEAK_REACH: i64 = 1_000_000;
const WEAK_CHI2: f64 = 30.0;
/// A span ends this far beyond the last partner in LD, or up to four times as far for a lead of
/// over `MARGIN_CHI2`, which shows through weaker LD than a reference can resolve.
pub const MARGIN: i64 = 250_000;
const MARGIN_CHI2: f64 = 400.0;
/// A partner is common, with this genotype variance, and its r² is so many times the noise of r².
const PARTNER_VARIANCE: f64 = 0.095;
const PARTNER_CHI2: f64 = 30.0;
/// The error of LD has long tails, and every study repeats it, so it counts this many times over
/// against a further signal.
pub const LD_CAUTION: f64 = 2.0;

/// `z` is NaN where the trait has no effect. Positions ascend, and are all 0 if they are unknown.
#[derive(Clone, Copy)]
pub struct Trait<'a> {
    pub z: &'a [f64],
    pub sizes: &'a [f64],
    pub positions: &'a [i64],
}

pub struct Lead {
    pub variant: usize,
    pub span: Range<usize>,
    /// The joint effect, as a z-score.
    pub effect: f64,
    /// Over the span: the correlations of z-scores, and the variances of their errors.
    r: Vec<f64>,
    errors: Vec<f64>,
}

impl Lead {
    pub fn r(&self, variant: usize) -> f64 {
        *self
            .r
            .get(variant.wrapping_sub(self.span.start))
            .unwrap_or(&0.0)
    }

    pub fn r_with(&self, other: &Lead) -> f64 {
        match self.span.contains(&other.variant) {
            true => self.r(other.variant),
            false => other.r(self.variant),
        }
    }

    /// The variance that it adds to a variant's residual.
    pub fn noise(&self, variant: usize) -> f64 {
        let error = self.errors.get(variant.wrapping_sub(self.span.start));
        self.effect.powi(2) * error.unwrap_or(&0.0)
    }
}

/// A range of variants given some leads.
pub struct Given {
    pub start: usize,
    /// NaN where the trait has no effect.
    pub left: Vec<f64>,
    /// 1 - R² on the leads.
    pub own: Vec<f64>,
    /// The variance that the error of the leads' LD adds to `left`.
    pub added: Vec<f64>,
}

impl Given {
    /// The χ² of a variant as a further signal. A near copy of the leads is none.
    pub fn evidence(&self, at: usize) -> f64 {
        match self.own[at] >= MIN_OWN_SHARE && !self.left[at].is_nan() {
            true => self.left[at].powi(2) / (self.own[at] + LD_CAUTION * self.added[at]),
            false => 0.0,
        }
    }

    /// The χ² by which places are compared, since the evidence favours those whose LD is well known.
    pub fn fit(&self, at: usize) -> f64 {
        self.left[at].powi(2) / self.own[at]
    }

    /// The best place for a further signal, if there is one.
    fn best(&self, min_z: f64) -> Option<usize> {
        let mut scores: Vec<f64> = (0..self.left.len()).map(|at| self.evidence(at)).collect();
        let most = highest(&scores).1;
        for (at, score) in scores.iter_mut().enumerate() {
            let is_contender = *score >= (0.5 * most).max(min_z * min_z);
            *score = if is_contender { self.fit(at) } else { 0.0 };
        }
        (most >= min_z * min_z).then(|| self.start + highest(&scores).0)
    }
}

pub struct Finder<'a> {
    ld: &'a View<'a>,
    effects: Trait<'a>,
    /// In order of position.
    pub leads: Vec<Lead>,
}

impl<'a> Finder<'a> {
    /// Finds the signals that reach `min_z`, and at most `most` within any one's span.
    pub fn run(ld: &'a View<'a>, effects: Trait<'a>, min_z: f64, most: usize) -> Result<Self> {
        let Trait {
            z,
            sizes,
            positions,
        } = effects;
        require(
            [z.len(), sizes.len(), positions.len()] == [ld.variants(); 3],
            || "Each variant needs a z-score, a sample size and a row of the LD.".into(),
        )?;
        let mut finder = Finder {
            ld,
            effects,
            leads: Vec::new(),
        };
        let mut strong = dispatch!(Path::chosen(), |simd| rare_places(z, z, |z, _| z.abs()
            >= min_z));
        strong.sort_by(|&a, &b| z[b].abs().total_cmp(&z[a].abs()));
        let mut searched: Vec<Range<usize>> = Vec::new();
        for variant in strong {
            if !searched.iter().rev().any(|range| range.contains(&variant)) {
                let first = finder.lead(variant)?;
                searched.push(first.span.clone());
                finder.search(first, min_z, most)?;
            }
        }
        for at in 0..finder.leads.len() {
            let variant = finder.leads[at].variant;
            let given = finder.given(variant..variant + 1, Some(variant));
            finder.leads[at].effect = given.left[0] / given.own[0].max(MIN_OWN_SHARE);
        }
        Ok(finder)
    }

    /// Adds leads in the span of `first`, and lets each give way to a better one.
    fn search(&mut self, first: Lead, min_z: f64, most: usize) -> Result<()> {
        let (focus, mut first) = (first.span.clone(), Some(first));
        for _ in 0..2 * most {
            let is_full = self
                .reaching(&focus)
                .filter(|one| focus.contains(&one.variant))
                .count()
                >= most;
            let Some(next) = self
                .given(focus.clone(), None)
                .best(min_z)
                .filter(|_| !is_full)
            else {
                break;
            };
            let known = first.take().filter(|lead| lead.variant == next);
            let is_alone = known.is_some() && self.reaching(&focus).next().is_none();
            self.insert(known.map_or_else(|| self.lead(next), Ok)?);
            if !is_alone {
                self.settle(&focus, min_z)?;
            }
        }
        Ok(())
    }

    fn settle(&mut self, focus: &Range<usize>, min_z: f64) -> Result<()> {
        for _ in 0..3 {
            let near: Vec<_> = self
                .reaching(focus)
                .map(|one| (one.variant, one.span.clone()))
                .collect();
            let mut has_moved = false;
            for (variant, span) in near {
                let given = self.given(span, Some(variant));
                let fit = |variant: usize| given.fit(variant - given.start);
                let best = given.best(min_z);
                let stands = given.evidence(variant - given.start) >= min_z * min_z;
                if !stands || best.is_some_and(|best| fit(best) > fit(variant) + 1e-3) {
                    self.leads.retain(|one| one.variant != variant);
                    if let Some(best) = best {
                        self.insert(self.lead(best)?);
                    }
                    has_moved = true;
                }
            }
            if !has_moved {
                break;
            }
        }
        Ok(())
    }

    fn insert(&mut self, lead: Lead) {
        let at = self.leads.partition_point(|one| one.variant < lead.variant);
        self.leads.insert(at, lead);
    }

    fn within(&self, reach: i64, range: &Range<usize>) -> Range<usize> {
        let positions = self.effects.positions;
        let (low, high) = (
            positions[range.start] - reach,
            positions[range.end - 1] + reach,
        );
        positions.partition_point(|&at| at < low)..positions.partition_point(|&at| at <= high)
    }

    /// The leads whose spans meet a range.
    pub fn reaching(&self, range: &Range<usize>) -> impl Iterator<Item = &Lead> + use<'_, 'a> {
        let (near, range) = (self.within(LD_REACH, range), range.clone());
        let first = self.leads.partition_point(|one| one.variant < near.start);
        self.leads[first..]
            .iter()
            .take_while(move |one| one.variant < near.end)
            .filter(move |one| one.span.start < range.end && range.start < one.span.end)
    }

    fn lead(&self, variant: usize) -> Result<Lead> {
        let is_weak = self.effects.z[variant].powi(2) < WEAK_CHI2;
        self.lead_within(if is_weak { WEAK_REACH } else { LD_REACH }, variant)
    }

    fn lead_within(&self, reach: i64, variant: usize) -> Result<Lead> {
        let Trait {
            z,
            sizes,
            positions,
        } = self.effects;
        let near: Vec<usize> = self.within(reach, &(variant..variant + 1)).collect();
        let row = self.ld.correlations(variant, &near);
        let least = (PARTNER_CHI2 * self.ld.error_variance()).min(0.5);
        let is_partner = |&(&other, r): &(&usize, &f64)| {
            r * r > least && !self.ld.genotype_variance(other).lt(&PARTNER_VARIANCE)
        };
        let mut partners = near.iter().zip(&row).filter(is_partner).map(|one| *one.0);
        let first = partners.next().unwrap_or(variant).min(variant);
        let last = partners.next_back().unwrap_or(first).max(variant);
        let furthest =
            (positions[variant] - positions[first]).max(positions[last] - positions[variant]);
        if reach < LD_REACH && 2 * furthest > reach {
            return self.lead_within(LD_REACH, variant);
        }
        let margin = (MARGIN as f64 * (z[variant].powi(2) / MARGIN_CHI2).clamp(1.0, 4.0)) as i64;
        let start = near.partition_point(|&at| positions[at] < positions[first] - margin);
        let end = near.partition_point(|&at| positions[at] <= positions[last] + margin);
        let (ld, mut r) = (self.ld.take(&near[start..end]), row[start..end].to_vec());
        let span = near[start]..near[end - 1] + 1;
        let (own, sizes) = (variant - span.start, &sizes[span.clone()]);
        let errors = SamplingError::new(&ld, &vec![f64::NAN; r.len()], sizes)
            .map_or(Vec::new(), |error| {
                error.of_signal(&ld, own, &r, 0..r.len()).into_variances()
            });
        StudyLd::new(&ld, sizes)?.adjust(own, 0..r.len(), &mut r);
        Ok(Lead {
            variant,
            span,
            effect: 0.0,
            r,
            errors,
        })
    }

    /// Given the leads that reach the range, but for one.
    pub fn given(&self, range: Range<usize>, except: Option<usize>) -> Given {
        let leads: Vec<&Lead> = self
            .reaching(&range)
            .filter(|one| Some(one.variant) != except)
            .collect();
        let count = range.len();
        let mut given = Given {
            start: range.start,
            left: self.effects.z[range.clone()].to_vec(),
            own: vec![1.0; count],
            added: vec![0.0; count],
        };
        let overlap = |lead: &Lead| {
            let (start, end) = (
                lead.span.start.max(range.start),
                lead.span.end.min(range.end),
            );
            (
                start - range.start..end - range.start,
                start - lead.span.start..end - lead.span.start,
            )
        };
        // The rows of the leads' Cholesky factor, and its columns over the range.
        let (mut factor, mut columns) = (Vec::<Vec<f64>>::new(), Vec::<Vec<f64>>::new());
        let mut steps: Vec<f64> = Vec::new();
        for lead in &leads {
            let mut row: Vec<f64> = Vec::new();
            for (earlier, other) in factor.iter().zip(&leads) {
                row.push((lead.r_with(other) - dot(&row, earlier)) / earlier[row.len()]);
            }
            let pivot = (1.0 - dot(&row, &row)).max(0.5 * MIN_OWN_SHARE).sqrt();
            let step = (self.effects.z[lead.variant] - dot(&row, &steps)) / pivot;
            let (mut column, (here, there)) = (vec![0.0; count], overlap(lead));
            column[here].copy_from_slice(&lead.r[there]);
            for (loading, earlier) in row.iter().zip(&columns).filter(|one| *one.0 != 0.0) {
                std::iter::zip(&mut column, earlier).for_each(|(r, part)| *r -= loading * part);
            }
            let scale = pivot.recip();
            for ((r, left), own) in column.iter_mut().zip(&mut given.left).zip(&mut given.own) {
                *r *= scale;
                *left -= step * *r;
                *own -= *r * *r;
            }
            row.push(pivot);
            factor.push(row);
            columns.push(column);
            steps.push(step);
        }
        let mut effects = steps;
        for at in (0..leads.len()).rev() {
            let later: f64 = (at + 1..leads.len())
                .map(|k| factor[k][at] * effects[k])
                .sum();
            effects[at] = (effects[at] - later) / factor[at][at];
        }
        for (lead, effect) in leads
            .iter()
            .zip(effects)
            .filter(|one| !one.0.errors.is_empty())
        {
            // Leads that reinforce each other show in one z-score, and their errors add up as they do.
            let size = (effect * effect).max(effect * self.effects.z[lead.variant]);
            let (here, there) = overlap(lead);
            for (added, error) in given.added[here].iter_mut().zip(&lead.errors[there]) {
                *added += size * error;
            }
        }
        given
    }

    /// What the signals leave of each z-score, over the SD of its noise.
    pub fn residuals(&self) -> Cow<'a, [f64]> {
        if self.leads.is_empty() {
            return Cow::Borrowed(self.effects.z);
        }
        let mut left = self.effects.z.to_vec();
        let mut leads: Vec<&Lead> = self.leads.iter().collect();
        leads.sort_by_key(|lead| lead.span.start);
        let mut leads = leads.into_iter().peekable();
        while let Some(first) = leads.peek() {
            // Of a run of spans that overlap.
            let (start, mut noise) = (first.span.start, Vec::new());
            while let Some(lead) = leads.next_if(|lead| lead.span.start <= start + noise.len()) {
                noise.resize(noise.len().max(lead.span.end - start), 1.0);
                let square = lead.effect.powi(2);
                std::iter::zip(&mut left[lead.span.clone()], &lead.r)
                    .for_each(|(left, r)| *left -= lead.effect * r);
                std::iter::zip(&mut noise[lead.span.start - start..], &lead.errors)
                    .for_each(|(noise, error)| *noise += square * error);
            }
            std::iter::zip(&mut left[start..], noise)
                .for_each(|(left, noise): (_, f64)| *left /= noise.sqrt());
        }
        Cow::Owned(left)
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    std::iter::zip(a, b).map(|(a, b)| a * b).sum()
}
