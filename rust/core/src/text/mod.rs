//! Delimited text to columns, in one pass that also checks the width of every row.

mod columns;
mod decimal;
mod fields;
mod table;

pub use columns::TextColumn;
pub use fields::split_line;
pub use table::{Column, Fault, Format, Kind, Parsed, parse};
