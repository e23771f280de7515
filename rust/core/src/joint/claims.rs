//! The ways in which a causal exposure may give rise to some of an outcome's signals.

use nalgebra::{DMatrix, DVector};

use super::exposures::Prepared;
use super::proportion::Proportion;
use super::reduction::{Reducer, Seen};
use super::region::{Claim, LeftOver};
use crate::Result;
use crate::ld::{Ld, MIN_OWN_SHARE, StudyLd};
use crate::signals::{Candidate, LD_CAUTION, Lead, MARGIN};

/// An exposure's claims differ in so many of its shared signals, the most doubtful ones.
const OPTIONAL_SIGNALS: usize = 3;
/// A weaker χ² at a QTL is no evidence for an effect there.
const MIN_LEFT_OVER: f64 = 4.0;

impl Reducer<'_> {
    /// The first explains no signal. `sharing` are the QTLs that may be signals, the likeliest first.
    pub(super) fn claims(
        &self,
        exposure: &Prepared,
        seen: &[Seen],
        sharing: &[usize],
        overlap: f64,
    ) -> Result<Vec<Claim>> {
        let (sure, optional) = sharing.split_at(sharing.len().saturating_sub(OPTIONAL_SIGNALS));
        let mut claims = vec![self.claim(exposure, seen, &[], overlap)?];
        for chosen in usize::from(sure.is_empty())..1 << optional.len() {
            let picked = optional
                .iter()
                .enumerate()
                .filter(|one| chosen >> one.0 & 1 == 1);
            let claimed: Vec<usize> = sure
                .iter()
                .chain(picked.map(|one| one.1))
                .copied()
                .collect();
            claims.push(self.claim(exposure, seen, &claimed, overlap)?);
        }
        Ok(claims)
    }

    /// The leads whose spans hold any of these variants.
    fn near(&self, variants: &[usize]) -> Vec<&Lead> {
        if self.finder.leads.is_empty() {
            return Vec::new();
        }
        let mut near: Vec<&Lead> = variants
            .iter()
            .flat_map(|&at| self.finder.reaching(&(at..at + 1)))
            .collect();
        near.sort_by_key(|lead| lead.variant);
        near.dedup_by_key(|lead| lead.variant);
        near
    }

    /// `claimed` are the places among the exposure's QTLs of those that are their shared signals.
    fn claim(
        &self,
        exposure: &Prepared,
        seen: &[Seen],
        claimed: &[usize],
        overlap: f64,
    ) -> Result<Claim> {
        let count = seen.len();
        let shared = |at: usize| seen[at].shared.filter(|_| claimed.contains(&at));
        let places: Vec<Candidate> = (0..count)
            .map(|at| shared(at).map_or(seen[at].likeliest, |one| one.2))
            .collect();
        let variant = |at: usize| places[at].variant as usize;
        let sign = |at: usize| f64::from(places[at].scale.signum());
        let signals: Vec<usize> = claimed
            .iter()
            .filter_map(|&at| Some(shared(at)?.0))
            .collect();
        let variants: Vec<usize> = (0..count).map(variant).collect();
        let near = self.near(&variants);
        let free: Vec<&Lead> = near
            .iter()
            .copied()
            .filter(|lead| !signals.contains(&self.number_of(lead)))
            .collect();

        // The QTLs come first, with the alleles that raise the exposure, then the signals that stand.
        let size = count + free.len();
        let mut r = DMatrix::identity(size, size);
        let among = match near.is_empty() {
            true => None,
            false => {
                let sizes: Vec<f64> = variants
                    .iter()
                    .map(|&at| self.outcome.effects.sizes[at])
                    .collect();
                Some(
                    StudyLd::new(&self.ld.take(&variants), &sizes)?
                        .among(&(0..count).collect::<Vec<_>>()),
                )
            }
        };
        for (a, b) in (0..size).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let is_linked = || {
                let spans = |lead: &&Lead| {
                    lead.span.contains(&variant(a)) && lead.span.contains(&variant(b))
                };
                exposure.r[(seen[a].number, seen[b].number)] != 0.0
                    || near.iter().any(spans)
                    || (self.positions[variant(a)] - self.positions[variant(b)]).abs() <= MARGIN
            };
            r[(a, b)] = match (a.checked_sub(count), b.checked_sub(count), &among) {
                (Some(a), Some(b), _) => free[b].r_with(free[a]),
                (Some(a), None, _) => free[a].r(variant(b)) * sign(b),
                (None, _, Some(among)) => {
                    among[(a, b)] * sign(a) * sign(b) * f64::from(is_linked())
                }
                (None, _, None) => exposure.r[(seen[a].number, seen[b].number)],
            };
            r[(b, a)] = r[(a, b)];
        }
        let mut scores = DVector::from_fn(size, |at, _| match at.checked_sub(count) {
            Some(at) => self.outcome.z[free[at].variant],
            None => self.outcome.z[variant(at)] * sign(at),
        });
        // People in both studies give the outcome a part of the error by which a QTL was chosen.
        for (at, Seen { qtl, .. }) in seen.iter().enumerate() {
            scores.axpy(
                -overlap * (qtl.estimate - qtl.existence * qtl.size),
                &r.column(at),
                1.0,
            );
        }

        // What each QTL would give the outcome's z-score at an effect of 1.
        let reach = |at: usize| self.reach(places[at]).abs();
        let real = DVector::from_fn(count, |at, _| seen[at].qtl.size * reach(at));
        let x = real.map_with_location(|at, _, size| size * seen[at].qtl.existence);
        let norm = x
            .dot(&(r.view((0, 0), (count, count)) * &x))
            .max(1e-2 * x.norm_squared())
            .sqrt();
        let is_coding = |at: usize| f64::from(seen[at].qtl.is_coding);
        let (real, x) = (
            real / norm,
            x.map_with_location(|at, _, size| size / norm * (1.0 - is_coding(at))),
        );
        let sd = |at: usize| seen[at].qtl.variance.sqrt() * reach(at) / norm;
        let errors = |heterogeneity: f64| {
            DMatrix::from_fn(count, count, |a, b| {
                let exists = seen[a].qtl.existence;
                let stray = real[a].powi(2)
                    * exists
                    * (1.0 - exists + heterogeneity.powi(2)).max(is_coding(a));
                sd(a) * sd(b) * exposure.error_correlations[(seen[a].number, seen[b].number)]
                    + stray * f64::from(a == b)
            })
        };

        for at in count..size {
            let pivot = r[(at, at)].max(0.5 * MIN_OWN_SHARE);
            absorb(&mut r, &mut scores, at, pivot);
        }
        let (mut information, mut scores) = (
            r.resize(count, count, 0.0),
            scores.resize_vertically(count, 0.0),
        );
        // A copy of a signal that stands has nothing of its own but the error of its LD.
        for at in 0..count {
            if information[(at, at)] < MIN_OWN_SHARE {
                erase(&mut information, &mut scores, at);
            }
        }
        mend(&mut information, &mut scores);
        let added = |at: usize| near.iter().map(|lead| lead.noise(variant(at))).sum::<f64>();
        blur(
            &mut information,
            &mut scores,
            &DVector::from_fn(count, |at, _| LD_CAUTION * added(at)),
        );
        let (mut baseline, mut likelihood) = (0.0, 1.0);
        let (mut rest, mut left) = (information.clone(), scores.clone());
        for &at in claimed {
            let (signal, shared, _) = seen[at].shared.expect("a claimed QTL is shared");
            let pivot = rest[(at, at)].max(1e-9);
            baseline += left[at].powi(2) / pivot;
            likelihood *= shared * (pivot / self.located[signal].information).sqrt();
            absorb(&mut rest, &mut left, at, pivot);
        }
        // A gene that explains no signal needs only the effects that could count for it.
        let least = if claimed.is_empty() {
            MIN_LEFT_OVER
        } else {
            0.0
        };
        let mut others: Vec<usize> = (0..count).filter(|at| !claimed.contains(at)).collect();
        let mut left_over = Vec::new();
        loop {
            let chi2 = |at: usize| left[at].powi(2) / rest[(at, at)];
            others.retain(|&at| rest[(at, at)] > 1e-6);
            let strongest = others.iter().max_by(|&&a, &&b| chi2(a).total_cmp(&chi2(b)));
            let Some(&at) = strongest.filter(|&&at| chi2(at) >= least) else {
                break;
            };
            let pivot = rest[(at, at)];
            left_over.push(LeftOver {
                chi2: chi2(at) as f32,
                information: pivot as f32,
                site: seen[at].qtl.site,
            });
            absorb(&mut rest, &mut left, at, pivot);
        }
        // Beside a signal that stands, one variant that just failed to be a further one can leave several.
        if let Some((first, others)) = left_over.split_first_mut().filter(|_| !free.is_empty()) {
            for other in others
                .iter_mut()
                .filter(|one| one.chi2 >= MIN_LEFT_OVER as f32)
            {
                let room = self.settings.outcome_z.powi(2) as f32 - first.chi2;
                let moved = room.clamp(0.0, other.chi2);
                (first.chi2, other.chi2) = (first.chi2 + moved, other.chi2 - moved);
            }
        }
        let fit =
            |x: &DVector<f64>, errors| Proportion::new(&scores, &information, x, errors, baseline);
        let is_tag = |at: usize| f64::from(seen[at].qtl.is_tag);
        let tagged = || {
            let errors = errors(0.0).map_with_location(|a, b, value| {
                value * is_tag(a) * is_tag(b) + 1e-9 * f64::from(a == b)
            });
            fit(
                &x.map_with_location(|at, _, size| size * is_tag(at)),
                errors,
            )
        };
        let displaced = |at: usize| {
            let (signal, ..) = seen[at]
                .shared
                .filter(|_| !claimed.is_empty() && !claimed.contains(&at))?;
            let lead = &self.finder.leads[signal];
            let share = x[at] * sign(at) * lead.r(variant(at));
            Some([lead.effect, self.located[signal].information, share].map(|value| value as f32))
        };
        Ok(Claim {
            displaced: (0..count).filter_map(displaced).collect(),
            signals: signals.iter().map(|&signal| signal as u32).collect(),
            likelihood,
            left_over,
            unit: norm.recip(),
            proportions: self
                .settings
                .heterogeneity
                .map(|spread| fit(&x, errors(spread))),
            tagged: (!claimed.is_empty() && claimed.iter().all(|&at| seen[at].qtl.is_tag))
                .then(tagged),
        })
    }
}

/// Integrates out an effect at one variant. `pivot` is its information plus its prior precision.
fn absorb(information: &mut DMatrix<f64>, scores: &mut DVector<f64>, at: usize, pivot: f64) {
    let column = information.column(at).into_owned();
    scores.axpy(-scores[at] / pivot, &column, 1.0);
    information.ger(-pivot.recip(), &column, &column, 1.0);
}

/// Allows for the variances that the error of LD adds to the scores. Those errors are correlated as the
/// variants are, but never perfectly, since that correlation is itself in error.
fn blur(information: &mut DMatrix<f64>, scores: &mut DVector<f64>, added: &DVector<f64>) {
    if added.max() == 0.0 {
        return;
    }
    let sds = added.zip_map(&information.diagonal(), |added, own| {
        (added / own.max(1e-9)).sqrt()
    });
    let covariance = information.map_with_location(|a, b, own| match a == b {
        true => own + added[a] + 1e-8,
        false => own * (1.0 + (1.0 - MIN_OWN_SHARE) * sds[a] * sds[b]),
    });
    let kept = covariance
        .cholesky()
        .map_or_else(|| &*information * 0.0, |factor| factor.solve(information));
    *scores = kept.tr_mul(scores);
    *information = kept.tr_mul(information).symmetric_part();
}

fn erase(information: &mut DMatrix<f64>, scores: &mut DVector<f64>, at: usize) {
    information.row_mut(at).fill(0.0);
    information.column_mut(at).fill(0.0);
    scores[at] = 0.0;
}

/// Correlations from several sources need not fit together. How far they fail to is taken as noise.
fn mend(information: &mut DMatrix<f64>, scores: &mut DVector<f64>) {
    let count = scores.len();
    if count == 1
        || (&*information + DMatrix::identity(count, count) * 1e-9)
            .cholesky()
            .is_some()
    {
        return;
    }
    let eigen = information.clone().symmetric_eigen();
    let noise = -eigen.eigenvalues.min().min(-1e-9);
    let kept = eigen
        .eigenvalues
        .map(|value| value.max(0.0) / (value.max(0.0) + noise));
    let axes = &eigen.eigenvectors;
    *scores = axes * axes.tr_mul(scores).component_mul(&kept);
    *information =
        axes * DMatrix::from_diagonal(&eigen.eigenvalues.component_mul(&kept)) * axes.transpose();
}
