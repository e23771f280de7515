//! Vector instructions from one source, chosen at run time.
//!
//! A kernel is an `#[inline(always)]` function that is generic over [`Simd`] and works on
//! [`Lanes`] or on plain slices. [`dispatch!`](crate::dispatch) compiles it once for each path.

mod elementary;
mod lanes;
mod padded;
mod path;
mod slices;

pub(crate) use lanes::keep_loop_as_written;
pub use lanes::{LANES, Lanes};
pub use padded::Padded;
#[cfg(target_arch = "x86_64")]
pub use path::{Avx2, Avx512};
pub use path::{Path, Portable, Simd};
pub use slices::{add_scaled, dot, rare_places};
