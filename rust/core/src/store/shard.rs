//! Reads the columns of a store's Parquet files, a row group at a time.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use parquet::basic::Encoding;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::reader::{ChunkReader, SerializedPageReader};

use crate::text::TextColumn;

/// The file is opened for each read, so that no number of shards can exhaust the process's handles.
pub struct Shard {
    path: PathBuf,
    footer: ParquetMetaData,
}

pub struct RowGroup<'a> {
    file: Arc<File>,
    described: &'a RowGroupMetaData,
}

impl Shard {
    pub fn open(path: PathBuf) -> Result<Self> {
        let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(&path)?)?;
        Ok(Shard { path, footer })
    }

    pub fn group(&self, number: usize) -> Result<RowGroup<'_>> {
        Ok(RowGroup {
            described: self
                .footer
                .row_groups()
                .get(number)
                .ok_or_else(|| fault("a row group is missing"))?,
            file: Arc::new(File::open(&self.path)?),
        })
    }
}

impl RowGroup<'_> {
    /// The columns as they lie in the file. Equal bytes are equal values.
    pub fn bytes(&self, names: &[String]) -> Result<Vec<u8>> {
        let chunk = |name: &String| {
            let (start, length) = self.column(name)?.byte_range();
            self.file.get_bytes(start, length as usize)
        };
        Ok(names
            .iter()
            .map(chunk)
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    pub fn text(&self, name: &str) -> Result<TextColumn> {
        let mut text = TextColumn::with_capacity(self.rows());
        for cell in self.nullable::<ByteArrayType>(name)? {
            match cell {
                Some(cell) => text.push(cell.as_utf8()?.as_bytes(), cell.len()),
                None => text.push_missing(),
            }
        }
        Ok(text)
    }

    /// NaN where null, as in `doubles` and `singles`.
    pub fn positions(&self, name: &str) -> Result<Vec<f64>> {
        let cells = self.nullable::<Int64Type>(name)?;
        Ok(cells
            .map(|cell| cell.map_or(f64::NAN, |position| position as f64))
            .collect())
    }

    pub fn doubles(&self, name: &str) -> Result<Vec<f64>> {
        Ok(self
            .nullable::<DoubleType>(name)?
            .map(|cell| cell.unwrap_or(f64::NAN))
            .collect())
    }

    pub fn singles(&self, name: &str) -> Result<Vec<f32>> {
        Ok(self
            .nullable::<FloatType>(name)?
            .map(|cell| cell.unwrap_or(f32::NAN))
            .collect())
    }

    /// Rows' places in a page with so many sites.
    pub fn places(&self, name: &str, sites: usize) -> Result<Vec<i32>> {
        let places = self.read::<Int32Type>(name)?.0;
        let last = places.iter().map(|&place| place as u32).max();
        if places.len() != self.rows() || last.is_some_and(|last| last as usize >= sites) {
            return Err(fault("a row has no site"));
        }
        Ok(places)
    }

    /// As `singles`, for a column without nulls. These hold most of a store, and the library joins
    /// their byte streams without vector instructions.
    pub fn full_singles(&self, name: &str) -> Result<Vec<f32>> {
        let mut values = Vec::with_capacity(self.rows());
        for page in self.pages(name)? {
            let page = page?;
            if page.encoding() != Encoding::BYTE_STREAM_SPLIT {
                return Err(fault("a page has another encoding"));
            }
            // The streams end the page, after any record of its nulls.
            let (buf, count) = (page.buffer(), page.num_values() as usize);
            let start = buf
                .len()
                .checked_sub(4 * count)
                .ok_or_else(|| fault("a page is cut short"))?;
            let [a, b, c, d] = std::array::from_fn(|byte| &buf[start + byte * count..][..count]);
            let bytes = a.iter().zip(b).zip(c).zip(d);
            values.extend(bytes.map(|(((&a, &b), &c), &d)| {
                f32::from_bits(
                    u32::from(a) | u32::from(b) << 8 | u32::from(c) << 16 | u32::from(d) << 24,
                )
            }));
        }
        self.require_whole(values.len())?;
        Ok(values)
    }

    fn nullable<T: DataType>(&self, name: &str) -> Result<impl Iterator<Item = Option<T::T>>> {
        let (values, levels) = self.read::<T>(name)?;
        self.require_whole(levels.len())?;
        let mut values = values.into_iter();
        Ok(levels
            .into_iter()
            .map(move |level| if level > 0 { values.next() } else { None }))
    }

    /// The values that are not null, and if the column may have nulls, whether each row has a value.
    fn read<T: DataType>(&self, name: &str) -> Result<(Vec<T::T>, Vec<i16>)> {
        let (mut values, mut levels) = (Vec::with_capacity(self.rows()), Vec::new());
        ColumnReaderImpl::<T>::new(
            self.column(name)?.column_descr_ptr(),
            Box::new(self.pages(name)?),
        )
        .read_records(self.rows(), Some(&mut levels), None, &mut values)?;
        Ok((values, levels))
    }

    fn pages(&self, name: &str) -> Result<SerializedPageReader<File>> {
        SerializedPageReader::new(self.file.clone(), self.column(name)?, self.rows(), None)
    }

    fn column(&self, name: &str) -> Result<&ColumnChunkMetaData> {
        let mut columns = self.described.columns().iter();
        columns
            .find(|one| one.column_descr().name() == name)
            .ok_or_else(|| fault("a column is missing"))
    }

    fn rows(&self) -> usize {
        self.described.num_rows() as usize
    }

    fn require_whole(&self, rows: usize) -> Result<()> {
        (rows == self.rows())
            .then_some(())
            .ok_or_else(|| fault("a row group is cut short"))
    }
}

fn fault(cause: &str) -> ParquetError {
    ParquetError::General(cause.into())
}
