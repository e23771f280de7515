//! Tiles as `omicmr.store` holds them, and the maps from their sites to a region's variants.

use std::ops::Range;

/// The variant of a site whose rows the caller aligns one by one. That of a lost site is -1.
pub const BY_ROW: i64 = -2;

#[derive(Clone, Copy)]
pub enum Numbers<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

impl Numbers<'_> {
    #[inline(always)]
    pub(super) fn at(self, row: usize) -> f64 {
        match self {
            Numbers::Single(values) => values[row].into(),
            Numbers::Double(values) => values[row],
        }
    }
}

/// Some traits' rows at the sites of one page, in order of trait.
pub struct Piece<'a> {
    /// Each stretch's trait, its number of rows, and its sample size if `n` is None.
    pub traits: &'a [i64],
    pub counts: &'a [i64],
    pub sizes: &'a [f64],
    /// Each row's place in the page, or None if every stretch has every site.
    pub site: Option<&'a [i32]>,
    pub beta: Numbers<'a>,
    pub se: Numbers<'a>,
    pub eaf: Option<Numbers<'a>>,
    pub n: Option<Numbers<'a>>,
    pub neg_log10_p: Option<Numbers<'a>>,
    /// For each site of the page: its number among all the sites, and its frequency if `eaf` is None.
    pub codes: &'a [i64],
    pub site_eaf: &'a [f64],
}

impl Piece<'_> {
    pub(super) fn stretches(&self) -> impl Iterator<Item = Range<usize>> {
        self.counts.iter().scan(0, |end, &count| {
            *end += count as usize;
            Some(*end - count as usize..*end)
        })
    }

    /// Visits each row of a stretch with its place in the page.
    #[inline(always)]
    pub(super) fn visit(&self, rows: &Range<usize>, mut visit: impl FnMut(usize, usize)) {
        match self.site {
            None => (0..rows.len()).for_each(|site| visit(rows.start + site, site)),
            Some(sites) => std::iter::zip(rows.clone(), &sites[rows.clone()])
                .for_each(|(row, &site)| visit(row, site as usize)),
        }
    }

    #[inline(always)]
    pub(super) fn frequency(&self, row: usize, site: usize) -> f64 {
        self.eaf.map_or(self.site_eaf[site], |own| own.at(row))
    }

    /// Visits every frequency with its place in the page, and one that rows share only once.
    pub(super) fn visit_frequencies(&self, mut visit: impl FnMut(f64, usize)) {
        match self.eaf {
            None => (0..)
                .zip(self.site_eaf)
                .for_each(|(site, &eaf)| visit(eaf, site)),
            Some(own) => (self.stretches())
                .for_each(|rows| self.visit(&rows, |row, site| visit(own.at(row), site))),
        }
    }
}

/// Rows of files that are aligned alike. The slices have an entry for each site.
pub struct Matched<'a> {
    pub pieces: Vec<Piece<'a>>,
    pub places: &'a [i64],
    pub variant: &'a [i64],
    /// -1 where the site's effect allele is the variant's other one.
    pub sign: &'a [f64],
    /// The frequency of a row that states none, and whether its effect is per SD of genotype.
    pub matched_eaf: &'a [f64],
    pub is_standardised: &'a [bool],
    /// Whether the values already follow the variants' alleles, as those aligned by row do.
    pub is_flipped: bool,
}

/// Of each site. The lowest is NaN if any row has no frequency, and the highest only if none has.
pub fn frequency_ranges(pieces: &[Piece], sites: usize) -> [Vec<f64>; 2] {
    let (mut lowest, mut highest) = (vec![f64::INFINITY; sites], vec![f64::NAN; sites]);
    for piece in pieces {
        piece.visit_frequencies(|eaf, site| {
            let at = piece.codes[site] as usize;
            if eaf < lowest[at] || eaf.is_nan() {
                lowest[at] = eaf;
            }
            highest[at] = highest[at].max(eaf);
        });
    }
    lowest
        .iter_mut()
        .filter(|low| low.is_infinite())
        .for_each(|low| *low = f64::NAN);
    [lowest, highest]
}
