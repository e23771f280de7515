//! Where genotypes lie: a mapped PLINK file or an array in memory.

use std::fs::File;
use std::path::Path;

use memmap2::Mmap;
use rayon::prelude::*;

use crate::error::{require, try_filled};
use crate::{Error, Result};

/// 256 people's calls: one AVX-512 register.
pub(super) type Block = [u8; 64];
pub(super) const PEOPLE_PER_BLOCK: usize = 256;

/// PLINK's 2-bit codes, as the count of the first allele.
pub(super) const COUNT_OF_CODE: [f32; 4] = [2.0, f32::NAN, 1.0, 0.0];

const BED_MAGIC: [u8; 3] = [0x6c, 0x1b, 0x01];

enum Values {
    Mapped(Mmap),
    Packed(Vec<u8>),
    Dosages(Vec<f32>),
}

pub struct Store {
    values: Values,
    /// The last rows of calls, with room to read whole blocks of them.
    padded_end: Vec<u8>,
    people: usize,
    variants: usize,
}

pub(super) enum Row<'a> {
    /// What lies past the last person is arbitrary, and a cohort's mask hides it.
    Calls(&'a [Block]),
    Dosages(&'a [f32]),
}

impl Store {
    pub fn map_bed(path: &Path, people: usize, variants: usize) -> Result<Store> {
        let name = path.display();
        let unreadable = |cause| Error::Input(format!("Cannot read {name}: {cause}."));
        let file = File::open(path).map_err(unreadable)?;
        // SAFETY: the map is only read. As for any mapped input, the file must not shrink meanwhile.
        let map = unsafe { Mmap::map(&file) }.map_err(unreadable)?;
        require(map.starts_with(&BED_MAGIC), || {
            format!(
                "{name} is not a variant-major PLINK .bed file. Write it again with plink --make-bed."
            )
        })?;
        let expected = BED_MAGIC.len() + variants * people.div_ceil(4);
        require(map.len() == expected, || {
            format!(
                "{name} has {} bytes, but the {variants} variants of its .bim and {people} people of \
                 its .fam need {expected}. It is truncated, or the three files do not belong together.",
                map.len()
            )
        })?;
        Ok(Store {
            padded_end: padded_end(&map, people),
            values: Values::Mapped(map),
            people,
            variants,
        })
    }

    /// Rows of 2-bit calls, coded as in a .bed file.
    pub fn from_packed(bytes: Vec<u8>, people: usize) -> Result<Store> {
        let whole = people > 0 && bytes.len().is_multiple_of(people.div_ceil(4));
        require(whole, || {
            "The packed genotypes are not whole rows of calls.".into()
        })?;
        Ok(Store {
            variants: bytes.len() / people.div_ceil(4),
            padded_end: padded_end(&bytes, people),
            values: Values::Packed(bytes),
            people,
        })
    }

    /// Allele counts or dosages, variant after variant, with NaN for a missing call.
    pub fn from_counts(counts: &[f32], people: usize) -> Result<Store> {
        require(people > 0, || "The genotypes hold no people.".into())?;
        let all = |holds: fn(f32) -> bool| {
            counts
                .par_chunks(1 << 16)
                .all(|chunk| chunk.iter().fold(true, |all, &count| all & holds(count)))
        };
        // Rounding in a dosage file can pass the bounds by a little.
        require(
            all(|count| count.is_nan() | (-1e-3..=2.001).contains(&count)),
            || "Genotypes must be allele counts from 0 to 2, with NaN for a missing call.".into(),
        )?;
        if !all(|count| count.is_nan() | (count == 0.0) | (count == 1.0) | (count == 2.0)) {
            let variants = counts.len() / people;
            return Ok(Store {
                values: Values::Dosages(counts.to_vec()),
                padded_end: Vec::new(),
                people,
                variants,
            });
        }
        let code =
            |count: f32| u8::from(count < 2.0) << 1 | u8::from((count == 0.0) | count.is_nan());
        let mut bytes = vec![0; counts.len() / people * people.div_ceil(4)];
        bytes
            .par_chunks_mut(people.div_ceil(4))
            .zip(counts.par_chunks(people))
            .for_each(|(row, counts)| {
                for (byte, four) in row.iter_mut().zip(counts.chunks(4)) {
                    *byte = four
                        .iter()
                        .rev()
                        .fold(0, |byte, &count| byte << 2 | code(count));
                }
            });
        Store::from_packed(bytes, people)
    }

    pub fn people(&self) -> usize {
        self.people
    }

    pub fn variants(&self) -> usize {
        self.variants
    }

    pub(super) fn bytes_per_variant(&self) -> usize {
        match self.values {
            Values::Dosages(_) => self.people * size_of::<f32>(),
            _ => self.people.div_ceil(4).max(1),
        }
    }

    /// The allele counts of these variants, one after another.
    pub fn read(&self, rows: &[usize]) -> Result<Vec<f32>> {
        self.check_rows(rows)?;
        let four_counts: [[f32; 4]; 256] =
            std::array::from_fn(|byte| std::array::from_fn(|i| COUNT_OF_CODE[byte >> (2 * i) & 3]));
        let mut counts = try_filled(0.0, rows.len().saturating_mul(self.people))?;
        counts
            .par_chunks_mut(self.people.max(1))
            .zip(rows)
            .for_each(|(counts, &row)| match self.row(row) {
                Row::Dosages(dosages) => counts.copy_from_slice(dosages),
                Row::Calls(blocks) => {
                    let (bytes, (fours, rest)) = (blocks.as_flattened(), counts.as_chunks_mut());
                    for (four, &byte) in fours.iter_mut().zip(bytes) {
                        *four = four_counts[usize::from(byte)];
                    }
                    if !rest.is_empty() {
                        rest.copy_from_slice(
                            &four_counts[usize::from(bytes[fours.len()])][..rest.len()],
                        );
                    }
                }
            });
        Ok(counts)
    }

    pub(super) fn check_rows(&self, rows: &[usize]) -> Result<()> {
        require(rows.iter().all(|&row| row < self.variants), || {
            format!(
                "A variant's index is past the {} variants of the genotypes.",
                self.variants
            )
        })
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> Row<'_> {
        let packed = match &self.values {
            Values::Mapped(map) => &map[BED_MAGIC.len()..],
            Values::Packed(bytes) => bytes,
            Values::Dosages(dosages) => {
                return Row::Dosages(&dosages[row * self.people..][..self.people]);
            }
        };
        let onward = &packed[row * self.people.div_ceil(4)..];
        let blocks = self.people.div_ceil(PEOPLE_PER_BLOCK);
        // Reading on into the next row spares a copy.
        Row::Calls(onward.as_chunks().0.get(..blocks).unwrap_or_else(|| {
            let end = &self.padded_end;
            &end[end.len() - size_of::<Block>() - onward.len()..]
                .as_chunks()
                .0[..blocks]
        }))
    }

    /// Lets these rows of a large file leave the process's memory. They stay in the page cache.
    pub(super) fn release(&self, rows: &[usize]) {
        #[cfg(unix)]
        if let (Values::Mapped(map), Some(first), Some(last)) =
            (&self.values, rows.iter().min(), rows.iter().max())
            && map.len() > 64 << 20
        {
            let stride = self.people.div_ceil(4);
            let (start, length) = (first * stride, (last + 1 - first) * stride);
            // SAFETY: the map is read-only and backed by its file, so the pages come back unchanged.
            // A failure only leaves them resident.
            let _ = unsafe {
                map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, length)
            };
        }
    }
}

fn padded_end(packed: &[u8], people: usize) -> Vec<u8> {
    let padded_row = people.div_ceil(PEOPLE_PER_BLOCK) * size_of::<Block>();
    [
        &packed[packed.len().saturating_sub(padded_row)..],
        &[0; size_of::<Block>()],
    ]
    .concat()
}
