//! Delimited text. A block takes milliseconds, so it runs on the calling thread.

use arrow_buffer::{BooleanBufferBuilder, Buffer};
use arrow_data::ArrayData;
use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::DataType;
use arrow_schema::ffi::FFI_ArrowSchema;
use numpy::IntoPyArray;
use omicmr_core::text::{self, Column, Fault, Format, Kind, TextColumn};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

type Block = (Vec<Py<PyAny>>, usize, Vec<usize>);

/// A column of text, which polars takes through Arrow's C interface without a copy.
#[pyclass(frozen)]
pub struct ArrowText(ArrayData);

impl ArrowText {
    pub fn new(text: TextColumn) -> Self {
        let rows = text.views.len();
        let present = (!text.missing_rows.is_empty()).then(|| {
            let mut present = BooleanBufferBuilder::new(rows);
            present.append_n(rows, true);
            for &row in &text.missing_rows {
                present.set_bit(row as usize, false);
            }
            present.finish().into()
        });
        let buffers = vec![
            Buffer::from_vec(text.views),
            Buffer::from_vec(text.long_cells),
        ];
        let data = ArrayData::builder(DataType::Utf8View)
            .len(rows)
            .buffers(buffers)
            .nulls(present);
        // SAFETY: `TextColumn` writes a view for each row, whose text is inline or in its one buffer,
        // and is UTF-8: a shard checks each cell, and the parser cuts a checked block at ASCII bytes.
        ArrowText(unsafe { data.build_unchecked() })
    }
}

#[pymethods]
impl ArrowText {
    #[getter]
    fn has_missing(&self) -> bool {
        self.0.null_count() > 0
    }

    /// The protocol lets a producer ignore the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        drop(requested_schema);
        let schema = FFI_ArrowSchema::try_from(self.0.data_type()).expect("text has a schema");
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, FFI_ArrowArray::new(&self.0), c"arrow_array")?,
        ))
    }
}

/// The columns, the number of lines, and the lines that gave no row.
/// A bad line raises ValueError(line, fault): "encoding", "quote" or its number of fields.
#[pyfunction]
fn parse_delimited(
    py: Python<'_>,
    block: &[u8],
    separator: u8,
    width: usize,
    wanted: Vec<(usize, bool)>,
    missing: Vec<String>,
    header: &str,
) -> PyResult<Block> {
    let kind = |is_number| if is_number { Kind::Number } else { Kind::Text };
    let wanted: Vec<_> = wanted.iter().map(|&(place, n)| (place, kind(n))).collect();
    let format = Format {
        separator,
        width,
        wanted: &wanted,
        missing: &missing,
        header: header.as_bytes(),
    };
    let parsed = py.detach(|| text::parse(block, &format));
    let parsed = parsed.map_err(|fault| match fault {
        Fault::NotUtf8 { line } => PyValueError::new_err((line, "encoding")),
        Fault::OpenQuote { line } => PyValueError::new_err((line, "quote")),
        Fault::Width { line, fields } => PyValueError::new_err((line, fields)),
    })?;
    let columns = parsed.columns.into_iter().map(|column| match column {
        Column::Text(text) => ArrowText::new(text).into_py_any(py),
        Column::Numbers(numbers) => numbers.into_pyarray(py).into_py_any(py),
        Column::NotNumbers => Ok(py.None()),
    });
    let columns = columns.collect::<PyResult<_>>()?;
    Ok((columns, parsed.n_lines, parsed.skipped_lines))
}

/// The cells of one line. A comment or a row of empty cells has none.
#[pyfunction]
fn split_line(line: &str, separator: u8) -> Vec<String> {
    text::split_line(line, separator)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_delimited, module)?)?;
    module.add_function(wrap_pyfunction!(split_line, module)?)
}
