//! Parses a block of lines into the columns that are wanted.

use std::borrow::Cow;

use super::columns::TextColumn;
use super::decimal;
use super::fields::{Field, split};

/// Rows are converted a column at a time, in which cells are alike and branches predictable.
const ROWS_AT_ONCE: usize = 64;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Text,
    Number,
}

pub struct Format<'a> {
    pub separator: u8,
    pub width: usize,
    /// The place in a row, below `width`, and the kind of each wanted column.
    pub wanted: &'a [(usize, Kind)],
    /// The words for a missing value. An empty cell is always missing.
    pub missing: &'a [String],
    /// A line to pass over: the header, which joined files repeat.
    pub header: &'a [u8],
}

#[derive(Debug)]
pub enum Column {
    Text(TextColumn),
    /// NaN where missing.
    Numbers(Vec<f64>),
    /// Some cell is no plain number, so the caller must ask for the column as text.
    NotNumbers,
}

impl Column {
    fn extend(&mut self, block: &[u8], cells: impl Iterator<Item = Field>, missing: &MissingWords) {
        match self {
            Self::Text(text) => {
                for field in cells {
                    match field.bytes(block) {
                        cell if missing.holds(&cell) => text.push_missing(),
                        Cow::Borrowed(cell) => text.push(&block[field.start..], cell.len()),
                        Cow::Owned(cell) => text.push(&cell, cell.len()),
                    }
                }
            }
            Self::Numbers(numbers) => {
                for field in cells {
                    match decimal::parse(&block[field.start..], field.end - field.start) {
                        Some(value) => numbers.push(value),
                        None if missing.holds(&field.bytes(block)) => numbers.push(f64::NAN),
                        None => return *self = Self::NotNumbers,
                    }
                }
            }
            Self::NotNumbers => {}
        }
    }
}

#[derive(Debug)]
pub struct Parsed {
    pub columns: Vec<Column>,
    pub n_lines: usize,
    /// The lines, counted from 0, that gave no row.
    pub skipped_lines: Vec<usize>,
}

/// A line, counted from 0, that cannot be a row.
#[derive(Debug, PartialEq)]
pub enum Fault {
    NotUtf8 { line: usize },
    OpenQuote { line: usize },
    Width { line: usize, fields: usize },
}

/// # Panics
/// If the block has 2 GB or more, since Arrow's views hold 31-bit places.
pub fn parse(block: &[u8], format: &Format) -> Result<Parsed, Fault> {
    assert!(i32::try_from(block.len()).is_ok());
    let count_lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
    if let Err(error) = std::str::from_utf8(block) {
        let line = count_lines(&block[..error.valid_up_to()]);
        return Err(Fault::NotUtf8 { line });
    }
    // A row takes a byte for each field, so a block of empty lines reserves no more than its size.
    let most_rows = count_lines(block).min(block.len() / format.width.max(1)) + 1;
    let new_column = |&(_, kind): &(usize, Kind)| match kind {
        Kind::Text => Column::Text(TextColumn::with_capacity(most_rows)),
        Kind::Number => Column::Numbers(Vec::with_capacity(most_rows)),
    };
    let mut columns: Vec<Column> = format.wanted.iter().map(new_column).collect();
    let missing = MissingWords::new(format.missing);
    let has_quotes = memchr::memchr(b'"', block).is_some();
    // The fields of the rows that are not yet converted.
    let (mut pending, mut skipped_lines) = (Vec::new(), Vec::new());
    let (mut start, mut line, width) = (0, 0, format.width);
    while start < block.len() {
        let before = pending.len();
        let end = split(block, start, format.separator, &mut pending);
        let fields = &pending[before..];
        if fields.is_empty() || &block[start..end] == format.header {
            skipped_lines.push(line);
            pending.truncate(before);
        } else if has_quotes && fields.iter().any(|field| field.opens_quote(block)) {
            return Err(Fault::OpenQuote { line });
        } else if fields.len() < width || fields[width..].iter().any(|extra| !extra.is_empty()) {
            let fields = fields.len();
            return Err(Fault::Width { line, fields });
        } else {
            pending.truncate(before + width);
        }
        (start, line) = (end + 1, line + 1);
        if pending.len() >= ROWS_AT_ONCE * width || start >= block.len() {
            for (column, &(place, _)) in columns.iter_mut().zip(format.wanted) {
                let cells = pending.chunks_exact(width).map(|row| row[place]);
                column.extend(block, cells, &missing);
            }
            pending.clear();
        }
    }
    Ok(Parsed {
        columns,
        n_lines: line,
        skipped_lines,
    })
}

struct MissingWords<'a> {
    words: &'a [String],
    is_initial: [bool; 256],
}

impl<'a> MissingWords<'a> {
    fn new(words: &'a [String]) -> Self {
        let mut is_initial = [false; 256];
        for initial in words.iter().filter_map(|word| word.bytes().next()) {
            is_initial[usize::from(initial)] = true;
        }
        Self { words, is_initial }
    }

    #[inline(always)]
    fn holds(&self, cell: &[u8]) -> bool {
        cell.first().is_none_or(|&initial| {
            self.is_initial[usize::from(initial)]
                && self.words.iter().any(|word| word.as_bytes() == cell)
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    fn read(block: &[u8], separator: u8) -> Result<Parsed, Fault> {
        let format = Format {
            separator,
            width: 3,
            wanted: &[(0, Kind::Text), (2, Kind::Number)],
            missing: &["NA".to_owned()],
            header: b"id,note,x",
        };
        parse(block, &format)
    }

    #[test]
    fn rows_become_columns() {
        let block = b"twelve bytes,,1e-3\n\nid,note,x\nthirteen byte,,NA,\nNA,,-2";
        let parsed = read(block, b',').unwrap();
        let [Column::Text(ids), Column::Numbers(x)] = &parsed.columns[..] else {
            panic!("{parsed:?}");
        };
        let expected = [Some("twelve bytes"), Some("thirteen byte"), None];
        assert_eq!(ids.cells(), expected.map(|id| id.map(String::from)));
        assert!(x[0] == 1e-3 && x[1].is_nan() && x[2] == -2.0);
        assert_eq!((parsed.n_lines, parsed.skipped_lines), (5, vec![1, 2]));
    }

    #[test]
    fn a_bad_line_is_named() {
        let fault = |block| read(block, b',').unwrap_err();
        assert_eq!(fault(b"a,b,1\na,b\n"), Fault::Width { line: 1, fields: 2 });
        assert_eq!(fault(b"a,b,\"two\nlines\"\n"), Fault::OpenQuote { line: 0 });
        assert_eq!(fault(b"a,b,1,2\n"), Fault::Width { line: 0, fields: 4 });
        assert_eq!(fault(b"a,b,1\n\xff,b,1\n"), Fault::NotUtf8 { line: 1 });
    }

    #[test]
    fn a_word_among_numbers_is_reported() {
        let parsed = read(b"a,b,1\na,b,1.5x\n", b',').unwrap();
        assert!(matches!(parsed.columns[1], Column::NotNumbers));
    }

    #[test]
    fn random_text_gives_whole_utf8_columns_or_a_fault() {
        let pieces = [
            "\"",
            ",",
            ",",
            " ",
            " ",
            "\n",
            "#",
            "1",
            "é",
            "\u{a0}",
            "\0",
            "a long cell",
        ];
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut n_rows = 0;
        for round in 0..400_000 {
            let block: String = (0..round % 16)
                .map(|_| pieces[random.random_range(0..pieces.len())])
                .collect();
            if let Ok(parsed) = read(block.as_bytes(), b", "[round / 16 % 2])
                && let Column::Text(ids) = &parsed.columns[0]
            {
                assert_eq!(
                    ids.cells().len() + parsed.skipped_lines.len(),
                    parsed.n_lines
                );
                n_rows += ids.cells().len();
            }
        }
        assert!(n_rows > 10_000);
    }
}
