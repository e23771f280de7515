//! A scan's loops over traits. Each takes an `omicmr.methods.aligned_rows.AlignedRows`.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use omicmr_core::ld::{View, highest};
use omicmr_core::scan::{
    self, Column, Exposure, Matched, Numbers, Peak, Piece, Region, Rows, Seen, Window,
};
use omicmr_core::signals::{Effects, Signals, fill_sizes};
use omicmr_core::{Control, Result};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use rayon::prelude::*;

use crate::arrays::{Array, from_indices, indices};
use crate::ld::{LdArg, Verdict, verdict};
use crate::runtime::{detached, run};
use crate::signals::column;

type Stack<'py> = ([Bound<'py, PyArray2<f64>>; 4], Vec<Fault>);

#[derive(FromPyObject)]
enum NumbersArg<'py> {
    Single(PyReadonlyArray1<'py, f32>),
    Double(PyReadonlyArray1<'py, f64>),
}

impl NumbersArg<'_> {
    fn view(&self) -> PyResult<Numbers<'_>> {
        Ok(match self {
            NumbersArg::Single(values) => Numbers::Single(values.as_slice()?),
            NumbersArg::Double(values) => Numbers::Double(values.as_slice()?),
        })
    }
}

#[derive(FromPyObject)]
struct Tile<'py> {
    series: PyReadonlyArray1<'py, i64>,
    counts: PyReadonlyArray1<'py, i64>,
    series_n: PyReadonlyArray1<'py, f64>,
    site: Option<PyReadonlyArray1<'py, i32>>,
    beta: NumbersArg<'py>,
    se: NumbersArg<'py>,
    eaf: Option<NumbersArg<'py>>,
    n: Option<NumbersArg<'py>>,
    neg_log10_p: Option<NumbersArg<'py>>,
}

#[derive(FromPyObject)]
struct PieceArg<'py> {
    tile: Tile<'py>,
    codes: PyReadonlyArray1<'py, i64>,
    site_eaf: PyReadonlyArray1<'py, f64>,
}

impl PieceArg<'_> {
    fn view(&self) -> PyResult<Piece<'_>> {
        let tile = &self.tile;
        let [eaf, n, neg_log10_p] = [&tile.eaf, &tile.n, &tile.neg_log10_p]
            .map(|one| one.as_ref().map(NumbersArg::view).transpose());
        Ok(Piece {
            traits: tile.series.as_slice()?,
            counts: tile.counts.as_slice()?,
            sizes: tile.series_n.as_slice()?,
            site: tile.site.as_ref().map(|one| one.as_slice()).transpose()?,
            beta: tile.beta.view()?,
            se: tile.se.view()?,
            eaf: eaf?,
            n: n?,
            neg_log10_p: neg_log10_p?,
            codes: self.codes.as_slice()?,
            site_eaf: self.site_eaf.as_slice()?,
        })
    }
}

#[derive(FromPyObject)]
struct MatchedArg<'py> {
    pieces: Vec<PieceArg<'py>>,
    places: PyReadonlyArray1<'py, i64>,
    variant: PyReadonlyArray1<'py, i64>,
    sign: PyReadonlyArray1<'py, f64>,
    matched_eaf: PyReadonlyArray1<'py, f64>,
    is_standardised: PyReadonlyArray1<'py, bool>,
    is_flipped: bool,
}

impl MatchedArg<'_> {
    fn view(&self) -> PyResult<Matched<'_>> {
        Ok(Matched {
            pieces: self
                .pieces
                .iter()
                .map(PieceArg::view)
                .collect::<PyResult<_>>()?,
            places: self.places.as_slice()?,
            variant: self.variant.as_slice()?,
            sign: self.sign.as_slice()?,
            matched_eaf: self.matched_eaf.as_slice()?,
            is_standardised: self.is_standardised.as_slice()?,
            is_flipped: self.is_flipped,
        })
    }
}

#[derive(FromPyObject)]
pub struct AlignedRows<'py> {
    groups: Vec<MatchedArg<'py>>,
    bounds: PyReadonlyArray2<'py, i64>,
    spans: PyReadonlyArray2<'py, i64>,
    positions: PyReadonlyArray1<'py, i64>,
    frequencies: PyReadonlyArray1<'py, f64>,
    checked_against: Option<LdArg<'py>>,
}

/// An `AlignedRows` that may be used without the GIL.
pub struct Unit<'a> {
    groups: Vec<Matched<'a>>,
    windows: Vec<Window>,
    positions: &'a [i64],
    frequencies: &'a [f64],
    ld: Option<View<'a>>,
}

impl AlignedRows<'_> {
    pub fn view(&self) -> PyResult<Unit<'_>> {
        let (bounds, spans) = (pairs(&self.bounds)?, pairs(&self.spans)?);
        let window = |(&bounds, &[start, end]): (&[i64; 2], &[i64; 2])| Window {
            bounds,
            variants: start as usize..end as usize,
        };
        Ok(Unit {
            groups: self
                .groups
                .iter()
                .map(MatchedArg::view)
                .collect::<PyResult<_>>()?,
            windows: bounds.iter().zip(spans).map(window).collect(),
            positions: self.positions.as_slice()?,
            frequencies: self.frequencies.as_slice()?,
            ld: self.checked_against.as_ref().map(LdArg::view).transpose()?,
        })
    }
}

impl Unit<'_> {
    pub fn rows(&self) -> Rows<'_> {
        Rows::new(&self.groups, self.windows.len(), self.positions.len())
    }

    /// Gathers an outcome's effects, errors and sample sizes, and checks them.
    pub fn outcome(
        &self,
        rows: &Rows,
        number: usize,
        [beta, se, sizes]: [&mut [f64]; 3],
        control: &Control,
    ) -> Result<Vec<Peak>> {
        rows.gather(number, Column::Beta, beta);
        rows.gather(number, Column::Se, se);
        match rows.one_size(number) {
            Some(size) => sizes.fill(size),
            None => rows.gather(number, Column::Size, sizes),
        }
        match &self.ld {
            Some(ld) => scan::check_peaks(beta, se, sizes, self.positions, ld, control),
            None => Ok(Vec::new()),
        }
    }

    fn exposures<T: Send>(
        &self,
        in_full: bool,
        control: &Control,
        finish: impl Fn(Exposure) -> Result<T> + Sync,
    ) -> Result<Vec<(Seen, Option<T>)>> {
        let region = Region {
            positions: self.positions,
            frequencies: self.frequencies,
            ld: self.ld.as_ref(),
        };
        scan::each_exposure(
            &self.rows(),
            &self.windows,
            region,
            in_full,
            control,
            finish,
        )
    }
}

fn pairs<'a>(array: &'a PyReadonlyArray2<'_, i64>) -> PyResult<&'a [[i64; 2]]> {
    Ok(array.as_slice()?.as_chunks().0)
}

/// An outcome's number, the first variant of a peak and one past its last, and what is amiss there.
pub type Fault = (usize, usize, usize, Verdict);

pub fn faults(number: usize, peaks: &[Peak]) -> impl Iterator<Item = Fault> {
    let faulty = peaks.iter().filter(|peak| !peak.fit.mismatched.is_empty());
    faulty.map(move |peak| {
        (
            number,
            peak.variants.start,
            peak.variants.end,
            verdict(&peak.fit),
        )
    })
}

#[pyfunction]
fn frequency_ranges<'py>(
    py: Python<'py>,
    pieces: Vec<PieceArg<'py>>,
    sites: usize,
) -> PyResult<[Array<'py, f64>; 2]> {
    let pieces = pieces
        .iter()
        .map(PieceArg::view)
        .collect::<PyResult<Vec<_>>>()?;
    Ok(detached(py, || scan::frequency_ranges(&pieces, sites))?.map(|one| one.into_pyarray(py)))
}

/// The variants at which a trait has several rows, and the trait and the site of each lost row.
#[pyfunction]
fn stray_rows<'py>(
    group: MatchedArg<'py>,
    bounds: PyReadonlyArray2<'py, i64>,
    variants: usize,
    list_once: bool,
) -> PyResult<(Array<'py, bool>, [Array<'py, i64>; 2])> {
    let (py, groups, bounds) = (bounds.py(), [group.view()?], pairs(&bounds)?);
    let strays = detached(py, || {
        Rows::new(&groups, bounds.len(), variants).strays(bounds, groups[0].places.len(), list_once)
    })?;
    let (traits, sites): (Vec<usize>, Vec<usize>) = strays.lost.into_iter().unzip();
    Ok((
        strays.is_repeated.into_pyarray(py),
        [traits, sites].map(|one| from_indices(py, &one)),
    ))
}

/// The fields of `omicmr.scan.checks.Seen`.
fn seen_columns<'py, T>(
    py: Python<'py>,
    found: &[(Seen, Option<T>)],
) -> PyResult<Bound<'py, PyDict>> {
    let (fields, seen) = (PyDict::new(py), || found.iter().map(|one| &one.0));
    column!(fields, "is_usable", found.iter(), |one| one.1.is_some());
    column!(fields, "lead_z", seen(), |one| one
        .lead
        .map_or(f64::NAN, |lead| lead.0));
    column!(fields, "lead_place", seen(), |one| one
        .lead
        .map_or(-1, |lead| lead.1));
    column!(fields, "kept_z", seen(), |one| one
        .kept_z
        .unwrap_or(f64::NAN));
    column!(fields, "is_checked", seen(), |one| one.fit.checked > 0);
    let dropped = || {
        (0i64..)
            .zip(seen())
            .flat_map(|(number, one)| one.dropped.iter().map(move |lost| (number, lost)))
    };
    column!(fields, "lost_to", dropped(), |one| one.0);
    column!(fields, "lost_variant", dropped(), |one| one.1.0 as i64);
    column!(fields, "lost_reason", dropped(), |one| one.1.1 as i64);
    let misfits = seen().enumerate().filter(|one| !one.1.fit.fits);
    fields.set_item(
        "misfits",
        misfits
            .map(|(number, one)| (number, verdict(&one.fit)))
            .collect::<Vec<_>>(),
    )?;
    Ok(fields)
}

/// Its variants, its variance, and its beta, se, eaf, n, -log10 p and sign.
type Gathered<'py> = (Array<'py, i64>, f64, [Array<'py, f64>; 6]);

/// What was seen of every exposure, and the rows of the usable ones.
#[pyfunction]
fn gather_exposures<'py>(
    py: Python<'py>,
    rows: AlignedRows<'py>,
    threads: usize,
) -> PyResult<(Bound<'py, PyDict>, Vec<Gathered<'py>>)> {
    let unit = rows.view()?;
    let found = run(py, threads, |control| unit.exposures(true, control, Ok))?;
    let arrays = |one: Exposure| {
        let columns = [
            one.beta,
            one.se,
            one.eaf,
            one.sizes,
            one.neg_log10_p,
            one.sign,
        ];
        (
            from_indices(py, &one.variants),
            one.variance,
            columns.map(|values| values.into_pyarray(py)),
        )
    };
    Ok((
        seen_columns(py, &found)?,
        found
            .into_iter()
            .filter_map(|one| one.1)
            .map(arrays)
            .collect(),
    ))
}

/// What was seen of every exposure, and the usable ones' stored signals and columns of figures.
#[pyfunction]
fn fine_map_exposures<'py>(
    rows: AlignedRows<'py>,
    ld: LdArg<'py>,
    names: PyReadonlyArray1<'py, u32>,
    min_z: f64,
    threads: usize,
) -> PyResult<[Bound<'py, PyDict>; 2]> {
    let (py, unit, view, names) = (ld.py(), rows.view()?, ld.view()?, names.as_slice()?);
    let find = |mut one: Exposure| {
        let strengths: Vec<f64> = one.z().map(f64::abs).collect();
        let people = one.sizes[highest(&strengths).0];
        fill_sizes(&mut one.sizes);
        let effects = Effects {
            beta: &one.beta,
            se: &one.se,
            sizes: &one.sizes,
        };
        let signals = Signals::find(&view, unit.positions, names, &one.variants, effects, min_z)?;
        Ok((
            signals.to_bytes(),
            signals.signals.len(),
            signals.explained,
            one.variants.len(),
            people,
        ))
    };
    let found = run(py, threads, |control| unit.exposures(false, control, find))?;
    let (fields, usable) = (PyDict::new(py), || {
        found.iter().filter_map(|one| one.1.as_ref())
    });
    fields.set_item(
        "stored",
        usable()
            .map(|one| PyBytes::new(py, &one.0))
            .collect::<Vec<_>>(),
    )?;
    column!(fields, "n_instruments", usable(), |one| one.1 as i64);
    column!(fields, "r2_exposure", usable(), |one| one.2);
    column!(fields, "n_variants", usable(), |one| one.3 as i64);
    column!(fields, "n_exposure", usable(), |one| one.4);
    Ok([seen_columns(py, &found)?, fields])
}

/// Some outcomes' beta, se, eaf and n, as outcomes by variants. Frequencies that they share are one
/// row, and sample sizes that their variants share are one column.
#[pyfunction]
fn stack_outcomes<'py>(
    rows: AlignedRows<'py>,
    numbers: PyReadonlyArray1<'py, i64>,
    threads: usize,
) -> PyResult<Stack<'py>> {
    let (py, unit, numbers) = (numbers.py(), rows.view()?, indices(&numbers));
    let (rows, width) = (unit.rows(), unit.positions.len());
    let (shared, sizes) = detached(py, || {
        let sizes = numbers.iter().map(|&number| rows.one_size(number));
        (
            rows.shared_frequencies(unit.frequencies),
            sizes.collect::<Option<Vec<f64>>>(),
        )
    })?;
    let whole = [numbers.len(), width];
    let shapes = [
        whole,
        whole,
        if shared.is_some() { [1, width] } else { whole },
        if sizes.is_some() {
            [numbers.len(), 1]
        } else {
            whole
        },
    ];
    let arrays = shapes.map(|shape| PyArray2::<f64>::zeros(py, shape, false));
    let mut borrowed = arrays.each_ref().map(|one| one.readwrite());
    let [beta, se, eaf, n] = borrowed.each_mut().map(|one| one.as_slice_mut());
    let (beta, se, eaf, n, row) = (beta?, se?, eaf?, n?, width.max(1));
    let found = run(py, threads, |control| {
        match &shared {
            Some(shared) => eaf.copy_from_slice(shared),
            None => eaf
                .par_chunks_mut(row)
                .zip(&numbers)
                .for_each(|(own, &number)| {
                    rows.gather(number, Column::Eaf, own);
                    let unknown = own
                        .iter_mut()
                        .zip(unit.frequencies)
                        .filter(|one| one.0.is_nan());
                    unknown.for_each(|(own, &reference)| *own = reference);
                }),
        }
        let n = n.par_chunks_mut(if sizes.is_some() { 1 } else { row });
        let each = (
            beta.par_chunks_mut(row),
            se.par_chunks_mut(row),
            n,
            &numbers,
        )
            .into_par_iter();
        each.map_init(
            || vec![0.0; width],
            |own, (beta, se, n, &number)| {
                let peaks = unit.outcome(&rows, number, [beta, se, own], control)?;
                n.copy_from_slice(&own[..n.len()]);
                Ok(faults(number, &peaks).collect())
            },
        )
        .collect::<Result<Vec<Vec<Fault>>>>()
    })?;
    drop(borrowed);
    Ok((arrays, found.concat()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("BY_ROW", scan::BY_ROW)?;
    module.add_function(wrap_pyfunction!(frequency_ranges, module)?)?;
    module.add_function(wrap_pyfunction!(stray_rows, module)?)?;
    module.add_function(wrap_pyfunction!(gather_exposures, module)?)?;
    module.add_function(wrap_pyfunction!(fine_map_exposures, module)?)?;
    module.add_function(wrap_pyfunction!(stack_outcomes, module)?)
}
