//! Gathers a trait's rows from its stretches, at the region's variants.

use std::ops::Range;

use super::tiles::{BY_ROW, Matched, Numbers, Piece};
use crate::dispatch;
use crate::simd::Path;

/// Where runs are shorter than this on average, it is quicker to copy site by site.
const MIN_RUN: usize = 8;

#[derive(Clone, Copy)]
pub enum Column {
    Beta,
    Se,
    Eaf,
    Size,
    NegLog10P,
    Sign,
}

/// A piece with the variant and the sign of each site of its page.
pub(super) struct Mapped<'a> {
    pub piece: &'a Piece<'a>,
    pub matched: &'a Matched<'a>,
    /// Past the region's variants for a site that has none.
    variant: Vec<u32>,
    sign: Vec<f64>,
    /// The sites whose variants follow one another, which can be copied with vector instructions.
    runs: Vec<Range<usize>>,
}

pub(super) struct Stretch {
    piece: usize,
    pub rows: Range<usize>,
    pub size: f64,
}

/// What cannot simply be gathered.
pub struct Strays {
    /// The variants at which some trait has several rows.
    pub is_repeated: Vec<bool>,
    /// The trait and the site of each lost row, or with `list_once` of one row for each site.
    pub lost: Vec<(usize, usize)>,
}

/// Some traits' rows. Where files that are aligned differently overlap, the first is taken.
pub struct Rows<'a> {
    pieces: Vec<Mapped<'a>>,
    stretches: Vec<Vec<Stretch>>,
    pub variants: usize,
}

impl<'a> Rows<'a> {
    pub fn new(groups: &'a [Matched<'a>], traits: usize, variants: usize) -> Self {
        let mut rows = Rows {
            pieces: Vec::new(),
            stretches: (0..traits).map(|_| Vec::new()).collect(),
            variants,
        };
        for matched in groups {
            for piece in &matched.pieces {
                for ((&number, &size), own) in
                    piece.traits.iter().zip(piece.sizes).zip(piece.stretches())
                {
                    rows.stretches[number as usize].push(Stretch {
                        piece: rows.pieces.len(),
                        rows: own,
                        size,
                    });
                }
                let codes = || piece.codes.iter().map(|&code| code as usize);
                let variant: Vec<u32> = codes().map(|code| matched.variant[code] as u32).collect();
                rows.pieces.push(Mapped {
                    piece,
                    matched,
                    runs: runs(&variant, variants),
                    variant,
                    sign: codes().map(|code| matched.sign[code]).collect(),
                });
            }
        }
        rows
    }

    pub fn traits(&self) -> usize {
        self.stretches.len()
    }

    pub(super) fn of(
        &self,
        number: usize,
    ) -> impl DoubleEndedIterator<Item = (&Mapped<'a>, &Stretch)> {
        self.stretches[number]
            .iter()
            .map(|one| (&self.pieces[one.piece], one))
    }

    /// Fills `out`, which has a value for each variant, with NaN where the trait has no row.
    pub fn gather(&self, number: usize, column: Column, out: &mut [f64]) {
        out.fill(f64::NAN);
        for (mapped, stretch) in self.of(number).rev() {
            let (piece, rows) = (mapped.piece, &stretch.rows);
            match column {
                Column::Beta if mapped.matched.is_flipped => {
                    mapped.copy(rows, piece.beta, out, |beta, _| beta)
                }
                Column::Beta => mapped.copy(rows, piece.beta, out, |beta, sign| beta * sign),
                Column::Se => mapped.copy(rows, piece.se, out, |se, _| se),
                Column::Eaf => mapped.put(rows, out, |row, site| {
                    mapped.flipped(piece.frequency(row, site), site)
                }),
                Column::Size => mapped.put(rows, out, |row, _| {
                    piece.n.map_or(stretch.size, |n| n.at(row))
                }),
                Column::NegLog10P => mapped.put(rows, out, |row, _| {
                    piece.neg_log10_p.map_or(f64::NAN, |p| p.at(row))
                }),
                Column::Sign => mapped.put(rows, out, |_, site| mapped.sign[site]),
            }
        }
    }

    /// The sample size of all a trait's rows, which may be NaN, unless they differ.
    pub fn one_size(&self, number: usize) -> Option<f64> {
        let mut sizes = self.of(number).flat_map(|(mapped, stretch)| {
            let (n, rows) = (mapped.piece.n, &stretch.rows);
            let distinct = rows.clone().take(if n.is_some() { rows.len() } else { 1 });
            distinct.map(move |row| n.map_or(stretch.size, |n| n.at(row)))
        });
        let first = sizes.next().unwrap_or(f64::NAN);
        sizes
            .all(|size| size.total_cmp(&first).is_eq())
            .then_some(first)
    }

    /// Each variant's frequency, unless the traits differ in them. `reference` stands in for NaN.
    pub fn shared_frequencies(&self, reference: &[f64]) -> Option<Vec<f64>> {
        let (mut shared, mut is_set, mut agree) =
            (reference.to_vec(), vec![false; self.variants], true);
        for mapped in &self.pieces {
            mapped.piece.visit_frequencies(|eaf, site| {
                let variant = mapped.variant[site] as usize;
                if variant < self.variants {
                    let eaf = if eaf.is_nan() {
                        reference[variant]
                    } else {
                        mapped.flipped(eaf, site)
                    };
                    agree &= !is_set[variant] || eaf.total_cmp(&shared[variant]).is_eq();
                    (shared[variant], is_set[variant]) = (eaf, true);
                }
            });
            if !agree {
                return None;
            }
        }
        Some(shared)
    }

    /// Among the rows that lie between each trait's `bounds`, of one group with so many sites.
    pub fn strays(&self, bounds: &[[i64; 2]], sites: usize, list_once: bool) -> Strays {
        let (mut is_repeated, mut lost) = (vec![false; self.variants], Vec::new());
        let (mut holder, mut is_listed) = (vec![usize::MAX; self.variants], vec![false; sites]);
        let mut last_lost = 0..0;
        for (number, &[first, last]) in bounds.iter().enumerate() {
            if number > 0
                && bounds[number - 1] == [first, last]
                && self.have_same_sites(number - 1, number)
            {
                for at in last_lost.clone().filter(|_| !list_once) {
                    let (_, code) = lost[at];
                    lost.push((number, code));
                }
                continue;
            }
            let before = lost.len();
            for (mapped, stretch) in self.of(number) {
                mapped.piece.visit(&stretch.rows, |_, site| {
                    let variant = mapped.variant[site] as usize;
                    if let Some(holder) = holder.get_mut(variant) {
                        is_repeated[variant] |= std::mem::replace(holder, number) == number;
                        return;
                    }
                    let code = mapped.piece.codes[site] as usize;
                    let is_inside = (first..=last).contains(&mapped.matched.places[code]);
                    if is_inside && mapped.matched.variant[code] != BY_ROW && !is_listed[code] {
                        is_listed[code] = list_once;
                        lost.push((number, code));
                    }
                });
            }
            last_lost = before..lost.len();
        }
        Strays { is_repeated, lost }
    }

    fn have_same_sites(&self, one: usize, other: usize) -> bool {
        let pieces = |number: usize| self.stretches[number].iter().map(|stretch| stretch.piece);
        pieces(one).eq(pieces(other)) && self.of(one).all(|(mapped, _)| mapped.piece.site.is_none())
    }
}

impl Mapped<'_> {
    #[inline(always)]
    fn flipped(&self, eaf: f64, site: usize) -> f64 {
        if self.sign[site] < 0.0 && !self.matched.is_flipped {
            1.0 - eaf
        } else {
            eaf
        }
    }

    /// `value` takes a row and its place in the page.
    #[inline(always)]
    fn put(&self, rows: &Range<usize>, out: &mut [f64], value: impl Fn(usize, usize) -> f64) {
        let variants = &self.variant[..];
        self.piece.visit(rows, |row, site| {
            if let Some(slot) = out.get_mut(variants[site] as usize) {
                *slot = value(row, site);
            }
        });
    }

    /// `turned` takes a value and its sign. Each precision has a loop of its own.
    #[inline(always)]
    fn copy(
        &self,
        rows: &Range<usize>,
        values: Numbers,
        out: &mut [f64],
        turned: impl Fn(f64, f64) -> f64,
    ) {
        match values {
            Numbers::Single(values) => self.copy_of(rows, values, out, turned),
            Numbers::Double(values) => self.copy_of(rows, values, out, turned),
        }
    }

    #[inline(always)]
    fn copy_of<T: Copy + Into<f64>>(
        &self,
        rows: &Range<usize>,
        values: &[T],
        out: &mut [f64],
        turned: impl Fn(f64, f64) -> f64,
    ) {
        let signs = &self.sign[..self.variant.len()];
        if self.piece.site.is_some() || self.runs.len() * MIN_RUN > signs.len() {
            return self.put(rows, out, |row, site| {
                turned(values[row].into(), signs[site])
            });
        }
        let values = &values[rows.clone()];
        dispatch!(Path::chosen(), |simd| for run in &self.runs {
            let slots = &mut out[self.variant[run.start] as usize..];
            let own = values[run.clone()].iter().zip(&signs[run.clone()]);
            for (slot, (&value, &sign)) in slots.iter_mut().zip(own) {
                *slot = turned(value.into(), sign);
            }
        })
    }
}

/// Without the sites that have none of the region's `count` variants.
fn runs(variants: &[u32], count: usize) -> Vec<Range<usize>> {
    let runs = variants
        .chunk_by(|&a, &b| a.checked_add(1) == Some(b))
        .scan(0, |end, run| {
            *end += run.len();
            Some(*end - run.len()..*end)
        });
    runs.filter(|run| (variants[run.start] as usize) < count)
        .collect()
}
