//! The joint model of a locus's genes.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use omicmr_core::error::require;
use omicmr_core::joint::{self, Exposure, Input, Plan, Priors, Region, SCALES, Verdict};
use omicmr_core::ld::{Ld, StudyLd};
use omicmr_core::simd::{Lanes, Path};
use omicmr_core::{Control, Result};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use rayon::prelude::*;

use crate::arrays::{dense, indices, vector};
use crate::ld::LdArg;
use crate::runtime::{map_jobs, run, to_python_error};

/// The fields of `omicmr.methods.joint.JointSettings` that the first two stages use.
#[derive(FromPyObject)]
struct Settings {
    exposure_z: f64,
    outcome_z: f64,
    sharing_odds: f64,
    heterogeneity: f64,
    overlap: Option<f64>,
}

/// An exposure's variants, z-scores and sample sizes, its gene's number, and whether it is reported on.
type Given<'py> = (
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray1<'py, f64>,
    usize,
    bool,
);

/// The fine-mapped exposures of a locus.
#[pyclass(frozen)]
struct JointExposures(joint::Exposures);

#[pymethods]
impl JointExposures {
    #[new]
    fn new(ld: LdArg, given: Vec<Given>, settings: Settings, threads: usize) -> PyResult<Self> {
        let settings = joint::Settings {
            exposure_z: settings.exposure_z,
            outcome_z: settings.outcome_z,
            sharing_odds: settings.sharing_odds,
            heterogeneity: settings.heterogeneity,
            overlap: settings.overlap,
        };
        let view = ld.view()?;
        let copy = |one: &Given| {
            (
                indices(&one.0),
                vector(&one.1),
                vector(&one.2),
                one.3,
                one.4,
            )
        };
        let given: Vec<_> = given.iter().map(copy).collect();
        let tissues = |gene: usize| given.iter().filter(|one| one.3 == gene).count() as f64;
        let exposures: Vec<Exposure> = (given.iter())
            .map(|(variants, z, sizes, gene, is_reported)| Exposure {
                variants,
                z,
                sizes,
                gene: *gene,
                weight: tissues(*gene).recip(),
                is_reported: *is_reported,
            })
            .collect();
        let fine_map = |at: usize| {
            let Exposure { variants, z, .. } = exposures[at];
            let is_inside = variants.last().is_none_or(|&last| last < view.variants());
            require(
                z.len() == variants.len() && variants.is_sorted() && is_inside,
                || "Each effect of an exposure needs a row of the LD, in its order.".into(),
            )?;
            joint::fine_map(&view, &exposures[at], settings, Path::chosen())
        };
        let found = map_jobs(ld.py(), threads, given.len(), fine_map)?;
        let join = || {
            let found = found.into_iter().collect::<Result<_>>()?;
            let mut joined = joint::Exposures::new(found, view.variants(), settings);
            joined.share_between_tissues(&view, &exposures)?;
            Ok(JointExposures(joined))
        };
        ld.py().detach(join).map_err(to_python_error)
    }

    #[getter]
    fn signal_counts(&self) -> Vec<usize> {
        self.0.signal_counts()
    }

    /// Each outcome's stored region, and its background χ².
    fn reduce<'py>(
        &self,
        ld: LdArg<'py>,
        z: PyReadonlyArray2<'py, f64>,
        sizes: PyReadonlyArray2<'py, f64>,
        threads: usize,
    ) -> PyResult<Vec<(Bound<'py, PyBytes>, f64)>> {
        let (py, view, z, sizes) = (ld.py(), ld.view()?, z.as_array(), sizes.as_array());
        let reduce = |outcome: usize| -> Result<(Vec<u8>, f64)> {
            require(z.dim() == sizes.dim(), || {
                "Each effect needs a sample size.".into()
            })?;
            let study = StudyLd::new(&view, &dense(sizes.row(outcome)))?;
            let z = dense(z.row(outcome));
            let (region, background) = joint::reduce(&self.0, &study, &z, Path::chosen())?;
            Ok((region.to_bytes(), background))
        };
        let stored = |reduced: Result<(Vec<u8>, f64)>| {
            let (bytes, background) = reduced.map_err(to_python_error)?;
            Ok((PyBytes::new(py, &bytes), background))
        };
        map_jobs(py, threads, z.nrows(), reduce)?
            .into_iter()
            .map(stored)
            .collect()
    }
}

/// Each kind's rate and mixture of scales.
type Stated = ([f64; 4], [[f64; 8]; 4]);
/// Regions that share their priors, each with its background and seed, and the group's own seed.
type Group<Bytes> = (Vec<(Bytes, f64, u64)>, u64);

#[pyfunction]
fn weigh_regions<'py>(
    py: Python<'py>,
    groups: Vec<Group<Bound<'py, PyBytes>>>,
    stated: Stated,
    learns: bool,
    sweeps: (u32, u32),
    threads: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let plan = Plan {
        priors: Priors {
            rates: stated.0,
            scales: stated.1.map(Lanes),
        },
        learns,
        burn_in: sweeps.0,
        sweeps: sweeps.1,
    };
    let groups: Vec<Group<&[u8]>> = (groups.iter())
        .map(|(regions, seed)| {
            (
                regions.iter().map(|r| (r.0.as_bytes(), r.1, r.2)).collect(),
                *seed,
            )
        })
        .collect();
    let weigh = |(regions, seed): &Group<&[u8]>, control: &Control| {
        let input = |&(bytes, background, seed): &(&[u8], f64, u64)| {
            let region = Region::from_bytes(bytes)?;
            Ok(Input {
                region,
                background,
                seed,
            })
        };
        let inputs: Vec<Input> = regions.iter().map(input).collect::<Result<_>>()?;
        joint::weigh(&inputs, plan, *seed, Path::chosen(), control)
    };
    let weighed: Vec<joint::Weighed> = run(py, threads, |control| {
        groups
            .par_iter()
            .map(|group| weigh(group, control))
            .collect()
    })?;
    let regions = weighed.iter().flat_map(|group| &group.verdicts).enumerate();
    let rows: Vec<(usize, &Verdict)> = regions
        .flat_map(|(at, all)| all.iter().map(move |v| (at, v)))
        .collect();
    let rivals: Vec<(usize, usize, f64)> = (rows.iter().enumerate())
        .flat_map(|(row, (_, verdict))| {
            verdict
                .rivals
                .iter()
                .map(move |rival| (row, rival.0, rival.1))
        })
        .collect();
    let fields = PyDict::new(py);
    macro_rules! column {
        ($name:literal, $items:expr, $value:expr) => {
            fields.set_item($name, PyArray1::from_iter(py, $items.iter().map($value)))?
        };
    }
    column!("region", rows, |row| row.0 as i64);
    column!("exposure", rows, |row| row.1.exposure as i64);
    column!("pip", rows, |row| row.1.pip);
    column!("other_route", rows, |row| row.1.other_route);
    column!("association_z", rows, |row| row.1.association);
    column!("overlap", rows, |row| row.1.overlap);
    column!("rival_row", rivals, |rival| rival.0 as i64);
    column!("rival_exposure", rivals, |rival| rival.1 as i64);
    column!("rival_pip", rivals, |rival| rival.2);
    let learned = weighed.iter().map(|group| {
        let scales = group.priors.scales.map(|mixture| mixture.0);
        (group.priors.rates, scales, group.explained)
    });
    fields.set_item("learned", learned.collect::<Vec<_>>())?;
    Ok(fields)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("JOINT_SCALES", SCALES.0)?;
    module.add_class::<JointExposures>()?;
    module.add_function(wrap_pyfunction!(weigh_regions, module)?)
}
