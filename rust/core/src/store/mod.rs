//! The pages and tiles of a lasting store. docs/stores.md describes their columns.

mod ratios;
mod shard;

pub use parquet::errors::Result;
pub use ratios::Bases;
pub use shard::{RowGroup, Shard};
