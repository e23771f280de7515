//! Conversions between NumPy arrays and the core's vectors and matrices.

use std::borrow::Cow;

use nalgebra::DMatrix;
use numpy::ndarray::{Array2, ArrayView1, ShapeBuilder};
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;

pub fn vector<T: Element + Copy>(array: &PyReadonlyArray1<'_, T>) -> Vec<T> {
    array.as_array().to_vec()
}

/// A row as a slice, which costs no copy unless it is strided or one value broadcast.
pub fn dense<'a>(row: ArrayView1<'a, f64>) -> Cow<'a, [f64]> {
    match (row.to_slice(), row.strides()) {
        (Some(values), _) => values.into(),
        (None, [0]) => vec![row[0]; row.len()].into(),
        (None, _) => row.to_vec().into(),
    }
}

pub fn matrix(array: &PyReadonlyArray2<'_, f64>) -> DMatrix<f64> {
    let view = array.as_array();
    DMatrix::from_fn(view.nrows(), view.ncols(), |row, column| {
        view[[row, column]]
    })
}

pub fn to_numpy(py: Python<'_>, matrix: DMatrix<f64>) -> Bound<'_, PyArray2<f64>> {
    let shape = matrix.shape().f();
    Array2::from_shape_vec(shape, matrix.data.into())
        .expect("a matrix holds rows times columns values")
        .into_pyarray(py)
}

/// A negative index becomes a huge one, which the bounds checks refuse.
pub fn indices(array: &PyReadonlyArray1<'_, i64>) -> Vec<usize> {
    array
        .as_array()
        .iter()
        .map(|&index| index as usize)
        .collect()
}

pub fn from_indices<'py>(py: Python<'py>, indices: &[usize]) -> Bound<'py, PyArray1<i64>> {
    PyArray1::from_iter(py, indices.iter().map(|&index| index as i64))
}
