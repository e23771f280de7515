//! The joint model of an outcome's signals and their genes.

use std::collections::HashMap;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use omicmr_core::error::require;
use omicmr_core::joint::{
    self, Exposure, Gene, Input, Outcome, Plan, Priors, Region, Rows, SCALES,
};
use omicmr_core::ld::{Ld, View};
use omicmr_core::signals::{Effects, Signals, fill_sizes};
use omicmr_core::simd::{Lanes, Path};
use omicmr_core::{Control, Result};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use rayon::prelude::*;

use crate::arrays::{dense, vector};
use crate::ld::LdArg;
use crate::runtime::run;
use crate::scan::{AlignedRows, Fault, faults};
use crate::signals::column;

/// The fields of `omicmr.methods.JointSettings` that reducing uses.
#[derive(FromPyObject)]
struct Settings {
    outcome_z: f64,
    heterogeneity: f64,
    loose_heterogeneity: f64,
    overlap: Option<f64>,
}

/// The chromosome's number, and the range of the variants whose signals are the stretch's own.
type Owned = (u32, usize, usize);
/// An outcome's stored region, its background χ², its number of variants and its largest sample size.
type Reduced = (Vec<u8>, f64, usize, f64);

/// The exposures of a stretch of a chromosome.
#[pyclass(frozen)]
struct JointExposures(joint::Exposures);

#[pymethods]
impl JointExposures {
    /// Each exposure has its number, its gene's and its stored signals.
    #[new]
    fn new(
        ld: LdArg<'_>,
        exposures: Vec<(u32, u32, PyBackedBytes)>,
        coding: HashMap<u32, Vec<(i64, i64)>>,
        names: PyReadonlyArray1<'_, u32>,
        positions: PyReadonlyArray1<'_, i64>,
        threads: usize,
    ) -> PyResult<Self> {
        let (names, positions) = (vector(&names), vector(&positions));
        let view = ld.view()?;
        run(ld.py(), threads, |_| {
            require(
                [names.len(), positions.len()] == [view.variants(); 2],
                || "Each variant needs a position.".into(),
            )?;
            let read = |(number, gene, bytes): &(u32, u32, PyBackedBytes)| {
                Ok(Exposure {
                    number: *number,
                    gene: *gene,
                    signals: Signals::from_bytes(bytes)?,
                    coding: coding.get(gene).map_or(&[], Vec::as_slice),
                })
            };
            let mut exposures: Vec<Exposure> =
                exposures.par_iter().map(read).collect::<Result<_>>()?;
            exposures.sort_by_key(|one| (one.gene, one.number));
            Ok(JointExposures(joint::Exposures::new(
                &exposures, &view, names, positions,
            )))
        })
    }

    /// Of outcomes by variants: their beta, se and sample sizes.
    fn reduce<'py>(
        &self,
        ld: LdArg<'py>,
        effects: [PyReadonlyArray2<'py, f64>; 3],
        owned: Owned,
        settings: Settings,
        threads: usize,
    ) -> PyResult<Vec<Reduced>> {
        let (view, arrays) = (ld.view()?, effects.each_ref().map(|one| one.as_array()));
        let reduce = |z: &mut Vec<f64>, at: usize, control: &Control| {
            control.check()?;
            let [beta, se, sizes] = arrays.each_ref().map(|one| dense(one.row(at)));
            self.reduced(
                &view,
                Effects {
                    beta: &beta,
                    se: &se,
                    sizes: &sizes,
                },
                z,
                owned,
                &settings,
            )
        };
        run(ld.py(), threads, |control| {
            require(
                arrays.iter().all(|one| one.dim() == arrays[0].dim()),
                || "Each effect needs an error and a sample size.".into(),
            )?;
            let each = (0..arrays[0].nrows()).into_par_iter();
            each.map_init(Vec::new, |z, at| reduce(z, at, control))
                .collect()
        })
    }

    /// Of some outcomes of a scan, each of which is gathered, checked and reduced in turn.
    fn reduce_rows<'py>(
        &self,
        ld: LdArg<'py>,
        outcomes: (AlignedRows<'py>, Vec<usize>),
        owned: Owned,
        settings: Settings,
        threads: usize,
    ) -> PyResult<(Vec<Reduced>, Vec<Fault>)> {
        let (view, unit, numbers) = (ld.view()?, outcomes.0.view()?, &outcomes.1);
        run(ld.py(), threads, |control| {
            let rows = unit.rows();
            let reduce = |[beta, se, sizes, z]: &mut [Vec<f64>; 4], &number: &usize| {
                control.check()?;
                let peaks = unit.outcome(&rows, number, [beta, se, sizes], control)?;
                fill_sizes(sizes);
                let reduced =
                    self.reduced(&view, Effects { beta, se, sizes }, z, owned, &settings)?;
                Ok((reduced, faults(number, &peaks).collect::<Vec<_>>()))
            };
            // Each job has room for one outcome, so a few long ones are best.
            let each = numbers.par_iter().with_min_len(
                numbers
                    .len()
                    .div_ceil(4 * rayon::current_num_threads())
                    .max(1),
            );
            let room = || std::array::from_fn(|_| vec![0.0; rows.variants]);
            let (reduced, faults): (_, Vec<_>) =
                each.map_init(room, reduce).collect::<Result<_>>()?;
            Ok((reduced, faults.concat()))
        })
    }
}

impl JointExposures {
    /// `z` is room for the outcome's z-scores.
    fn reduced(
        &self,
        ld: &View,
        effects: Effects,
        z: &mut Vec<f64>,
        (chromosome, first, stop): Owned,
        settings: &Settings,
    ) -> Result<Reduced> {
        let settings = joint::Settings {
            outcome_z: settings.outcome_z,
            heterogeneity: [settings.heterogeneity, settings.loose_heterogeneity],
            overlap: settings.overlap,
        };
        effects.scores(z);
        let region = joint::reduce(
            &self.0,
            ld,
            Outcome { effects, z },
            chromosome,
            first..stop,
            settings,
        )?;
        let people = effects.people();
        Ok((
            region.to_bytes(),
            region.background,
            region.variants,
            people,
        ))
    }
}

/// The rates, routes, scales, `loose`, `qtl`, `geneless` and the classes' weights.
type Stated = (
    joint::Rates,
    joint::Routes,
    [[f64; 8]; 4],
    f64,
    f64,
    f64,
    Vec<f64>,
);
/// An outcome's stored regions, its background and its seed.
type Stored = (Vec<PyBackedBytes>, f64, u64);
type Span = Option<(u32, i64, i64)>;

/// A gene's span, weight and coding stretches.
type GivenGene = (Span, f64, Vec<(i64, i64)>);

/// An outcome's priors, with the χ² of all its signals and of those that causal exposures explain.
type Learned = (Stated, [f64; 2]);

/// The genes of a run.
#[pyclass(frozen)]
struct JointGenome(joint::Genome);

#[pymethods]
impl JointGenome {
    /// Each exposure has a class.
    #[new]
    fn new(genes: Vec<GivenGene>, classes: Vec<usize>) -> Self {
        let genes = genes.into_iter().map(|(span, weight, coding)| Gene {
            span,
            weight,
            coding,
        });
        JointGenome(joint::Genome::new(genes.collect(), classes))
    }

    fn learn_together(
        &self,
        py: Python<'_>,
        outcomes: Vec<Stored>,
        stated: Stated,
        outcome_z: f64,
        threads: usize,
    ) -> PyResult<Stated> {
        let priors = priors_of(stated);
        let plan = Plan {
            genome: &self.0,
            priors: &priors,
            outcome_z,
            learns: true,
            sweeps: 0,
            path: Path::chosen(),
        };
        run(py, threads, |control| {
            let inputs: Vec<Input> = outcomes.par_iter().map(input_of).collect::<Result<_>>()?;
            joint::learn_together(&inputs, plan, control).map(stated_of)
        })
    }

    /// The columns of each table, in which `outcome` numbers the outcomes, and each one's priors.
    fn weigh<'py>(
        &self,
        py: Python<'py>,
        outcomes: Vec<Stored>,
        stated: Stated,
        plan: (f64, bool, u32),
        threads: usize,
    ) -> PyResult<(Bound<'py, PyDict>, Vec<Learned>)> {
        let ((outcome_z, learns, sweeps), priors) = (plan, priors_of(stated));
        let plan = Plan {
            genome: &self.0,
            priors: &priors,
            outcome_z,
            learns,
            sweeps,
            path: Path::chosen(),
        };
        let weighed: Vec<(Rows, Priors)> = run(py, threads, |control| {
            outcomes
                .par_iter()
                .map(|one| joint::weigh(&input_of(one)?, plan, control))
                .collect()
        })?;
        let tables = PyDict::new(py);
        macro_rules! table {
            ($name:ident, |$row:ident| $($column:literal: $value:expr),+) => {{
                let fields = PyDict::new(py);
                let rows = || (0i64..).zip(&weighed).flat_map(|(at, one)| one.0.$name.iter().map(move |row| (at, row)));
                column!(fields, "outcome", rows(), |row| row.0);
                $(column!(fields, $column, rows(), |(_, $row)| $value);)+
                tables.set_item(stringify!($name), fields)?;
            }};
        }
        table!(signals, |row| "locus": row.locus as i64, "lead": i64::from(row.lead), "z": row.z, "joint_z": row.joint_z,
            "noise": row.noise, "geneless": row.geneless, "nearest": row.nearest.map_or(-1, i64::from));
        table!(members, |row| "signal": row.0 as i64, "variant": i64::from(row.1));
        table!(links, |row| "signal": row.signal as i64, "gene": i64::from(row.gene), "probability": row.probability);
        table!(genes, |row| "gene": i64::from(row.gene), "effector_prob": row.effector, "pip": row.pip,
            "qtl_prob": row.by_qtl, "coding_prob": row.by_coding);
        table!(pairs, |row| "exposure": i64::from(row.exposure), "pip": row.pip, "other_route": row.other_route,
            "beta": row.beta, "se": row.se, "pp4": row.pp4, "association_z": row.association, "overlap": row.overlap,
 "beta_coding": row.coding_ratio);
        Ok((
            tables,
            weighed
                .into_iter()
                .map(|(rows, priors)| (stated_of(priors), rows.explained))
                .collect(),
        ))
    }
}

fn input_of((regions, background, seed): &Stored) -> Result<Input> {
    let regions = regions
        .iter()
        .map(|bytes| Region::from_bytes(bytes))
        .collect::<Result<_>>()?;
    Ok(Input {
        regions,
        background: *background,
        seed: *seed,
    })
}

fn priors_of((rates, routes, scales, loose, qtl, geneless, classes): Stated) -> Priors {
    Priors {
        rates,
        routes,
        scales: scales.map(Lanes),
        loose,
        qtl,
        geneless,
        classes,
    }
}

fn stated_of(priors: Priors) -> Stated {
    let Priors {
        rates,
        routes,
        scales,
        loose,
        qtl,
        geneless,
        classes,
    } = priors;
    (
        rates,
        routes,
        scales.map(|mixture| mixture.0),
        loose,
        qtl,
        geneless,
        classes,
    )
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("JOINT_SCALES", SCALES.0)?;
    module.add_class::<JointExposures>()?;
    module.add_class::<JointGenome>()
}
