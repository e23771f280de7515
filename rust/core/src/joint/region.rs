//! What one outcome at one locus tells about the terms, with no more need of the data.

use super::{KINDS, Kind, MAX_SIGNALS};
use crate::{Error, Result};

const VERSION: usize = 1;

/// A region is stored as little-endian single-precision numbers, which hold its indices exactly.
trait Stored: Sized {
    fn write(&self, bytes: &mut Vec<u8>);
    fn read(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! stored {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $kind:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(#[$note])* pub(super) $field: $kind,)+
        }

        impl Stored for $name {
            fn write(&self, bytes: &mut Vec<u8>) {
                $(self.$field.write(bytes);)+
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some($name { $($field: Stored::read(bytes)?,)+ })
            }
        }
    };
}

stored! {
    Region {
        /// How many variants the outcome has, and the |z| at which their signals were seen.
        variants: f64,
        detected_z: f64,
        /// The variance of its z-scores that the error of the LD brings.
        noise: f64,
        pairs: Vec<Pair>,
        lone: Vec<Lone>,
        components: Vec<Component>,
    }
}

stored! {
    /// A reported exposure that can be tested against the outcome.
    Pair {
        exposure: usize,
        /// The largest marginal |z| of the outcome, at its sites or on all of them together.
        association: f64,
        overlap: f64,
    }
}

stored! {
    /// A term that competes with no other, so that its posterior has a closed form.
    Lone {
        kind: Kind,
        /// For a gene or its hidden mediator.
        exposure: usize,
        /// The factor on its kind's prior odds.
        weight: f64,
        /// Its independent effects, their χ², and the information on each.
        effects: usize,
        explained: f64,
        information: f64,
    }
}

stored! {
    /// Terms that compete, over a few variants that stand for all: the columns.
    Component {
        /// Given the outcome's other signals, and divided by the noise variance.
        z: Vec<f64>,
        /// The rows of the lower triangle.
        gram: Vec<f64>,
        /// How many variants each column stands for.
        multiplicities: Vec<f64>,
        sites: Vec<Site>,
        genes: Vec<Gene>,
        outcome_signals: usize,
    }
}

stored! {
    Site {
        positions: Vec<Position>,
        weight: f64,
        is_counted: bool,
    }
}

stored! {
    Position {
        column: usize,
        sign: f64,
        /// Its probability from the exposures alone, and that with which it is proposed.
        prior: f64,
        proposal: f64,
    }
}

stored! {
    Gene {
        exposure: usize,
        weight: f64,
        is_reported: bool,
        sites: Vec<usize>,
        effects: Vec<f64>,
        moments: Vec<f64>,
        is_tag: Vec<bool>,
        tag_weight: f64,
    }
}

impl Region {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        VERSION.write(&mut bytes);
        self.write(&mut bytes);
        bytes
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let version = usize::read(&mut bytes);
        let region = Self::read(&mut bytes).filter(|region| {
            version == Some(VERSION) && region.components.iter().all(Component::is_whole)
        });
        let cause = "A stored locus of the joint model is damaged or of another version. Run again \
                     in an empty folder.";
        region.ok_or_else(|| Error::Input(cause.into()))
    }
}

impl Component {
    fn is_whole(&self) -> bool {
        let columns = self.z.len();
        let site_is_whole = |site: &Site| {
            !site.positions.is_empty() && site.positions.iter().all(|at| at.column < columns)
        };
        let gene_is_whole = |gene: &Gene| {
            let count = gene.sites.len();
            (1..=MAX_SIGNALS).contains(&count)
                && (gene.effects.len(), gene.moments.len()) == (count, count * count)
                && gene.is_tag.len() == count
                && gene.sites.iter().all(|&site| site < self.sites.len())
        };
        (self.gram.len(), self.multiplicities.len()) == (columns * (columns + 1) / 2, columns)
            && self.outcome_signals <= columns
            && self.sites.iter().all(site_is_whole)
            && self.genes.iter().all(gene_is_whole)
    }

    pub(super) fn gram_at(&self, a: usize, b: usize) -> f64 {
        let (row, column) = (a.max(b), a.min(b));
        self.gram[row * (row + 1) / 2 + column]
    }
}

impl Stored for f64 {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend((*self as f32).to_le_bytes());
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let (first, rest) = bytes.split_first_chunk()?;
        *bytes = rest;
        Some(f32::from_le_bytes(*first).into())
    }
}

macro_rules! stored_as_number {
    ($kind:ty, |$value:ident| $to:expr, |$number:ident| $from:expr) => {
        impl Stored for $kind {
            fn write(&self, bytes: &mut Vec<u8>) {
                let $value = *self;
                ($to as f64).write(bytes);
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                let $number = f64::read(bytes)? as usize;
                $from
            }
        }
    };
}

stored_as_number!(usize, |count| count, |count| Some(count));
stored_as_number!(bool, |holds| u8::from(holds), |holds| Some(holds == 1));
stored_as_number!(Kind, |kind| kind as u8, |at| KINDS.get(at).copied());

impl<T: Stored> Stored for Vec<T> {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.len().write(bytes);
        self.iter().for_each(|item| item.write(bytes));
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        (0..usize::read(bytes)?).map(|_| T::read(bytes)).collect()
    }
}
