//! A scan's loop over traits: from a store's tiles to effects that are aligned and checked.
//!
//! The caller matches each site to the region's variants once, for all the traits that have it.

mod exposures;
mod outcomes;
mod rows;
mod tiles;

pub use exposures::{Exposure, Loss, Region, Seen, Window, each_exposure};
pub use outcomes::{Peak, check_peaks};
pub use rows::{Column, Rows, Strays};
pub use tiles::{BY_ROW, Matched, Numbers, Piece, frequency_ranges};
