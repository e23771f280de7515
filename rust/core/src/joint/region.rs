//! What one outcome in one stretch tells about the genes, with no more need of the data.

use serde::{Deserialize, Serialize};

use super::proportion::Proportion;
use crate::Result;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Region {
    pub(super) chromosome: u32,
    /// The outcome's first and last position, and how many variants it has between them.
    pub(super) extent: (i64, i64),
    pub variants: usize,
    /// The mean χ² that its signals leave, which measures its polygenic background.
    pub background: f64,
    pub(super) signals: Vec<OutcomeSignal>,
    pub(super) genes: Vec<MeasuredGene>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct OutcomeSignal {
    /// The lead comes first.
    pub places: Vec<Place>,
    /// False beyond the extent, where it is another region's.
    pub is_owned: bool,
    /// The lead's marginal z-score, its joint effect as a z-score, and the precision of that.
    pub z: f64,
    pub effect: f64,
    pub information: f64,
    /// Variants a base, around it.
    pub density: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Place {
    pub variant: u32,
    pub position: u32,
    /// Over the lead's.
    pub likelihood: f32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct MeasuredGene {
    pub gene: u32,
    /// The distinct QTLs of all its exposures.
    pub sites: Vec<Site>,
    pub pairs: Vec<Pair>,
}

impl MeasuredGene {
    /// Those of the outcome that its exposures may share or explain. Some come more than once.
    pub fn signals(&self) -> impl Iterator<Item = u32> + '_ {
        self.pairs.iter().flat_map(|pair| {
            let claimed = pair
                .claims
                .iter()
                .flat_map(|claim| claim.signals.iter().copied());
            pair.shared
                .iter()
                .map(|shared| shared.signal)
                .chain(claimed)
        })
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Site {
    pub position: u32,
    pub existence: f32,
    /// Its z-score over that of its exposure's strongest, at most.
    pub strength: f32,
}

/// One exposure against the outcome.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Pair {
    pub exposure: u32,
    /// The factor on the prior that it is causal.
    pub weight: f64,
    /// The largest marginal |z| of the outcome, at its signals or on all of them together.
    pub association: f32,
    pub overlap: f32,
    /// The ratio of the effects at its strongest coding QTL, or NaN, and whether it has any other QTL.
    pub coding_ratio: f32,
    pub sets_effect: bool,
    pub shared: Vec<Shared>,
    pub qtls: u32,
    /// The first claims no signal.
    pub claims: Vec<Claim>,
}

/// An exposure's signal that may be at the variant of one of the outcome's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Shared {
    pub signal: u32,
    pub site: u32,
    /// The outcome's likelihood, averaged over the places that the exposure gives the variant.
    pub likelihood: f64,
    pub is_coding: bool,
    /// The ratio of the two effects, and its variance.
    pub ratio: f64,
    pub variance: f64,
}

/// That an exposure is causal and gives rise to some of the outcome's signals, while the others stand.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Claim {
    pub signals: Vec<u32>,
    /// The likelihood of their places.
    pub likelihood: f64,
    /// What the outcome has left at the other QTLs, in turn.
    pub left_over: Vec<LeftOver>,
    /// Of each signal that stands at one of the other QTLs: its effect, the information on that, and
    /// what the exposure adds to it at a z-score of 1.
    pub displaced: Vec<[f32; 3]>,
    /// The effect in the traits' own units at an outcome's z-score of 1.
    pub unit: f64,
    /// In close proportion, and in loose.
    pub proportions: [Proportion; 2],
    /// That one untyped variant, which acts by another route, gives rise to them all.
    pub tagged: Option<Proportion>,
}

/// An effect at a QTL that is too weak to be a signal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct LeftOver {
    pub chi2: f32,
    pub information: f32,
    pub site: u32,
}

impl Site {
    /// How likely a gene is to act through it, as a share of that for a sure and strongest QTL.
    pub fn share(&self) -> f64 {
        f64::from(self.strength * self.existence)
    }
}

impl Region {
    pub fn to_bytes(&self) -> Vec<u8> {
        crate::stored::to_bytes(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        crate::stored::from_bytes(bytes)
    }
}
