//! The ways in which a kernel can stop early.

#[derive(Debug, thiserror::Error, PartialEq)]
pub enum Error {
    /// The input is at fault. The text is shown to the user as it stands.
    #[error("{0}")]
    Input(String),
    #[error("Unable to allocate {:.2} GB", *.0 as f64 / 1e9)]
    Memory(usize),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Fails with an input error unless `holds`.
pub fn require(holds: bool, cause: impl FnOnce() -> String) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::Input(cause()))
    }
}

/// For a buffer whose size the user decides. `vec!` would abort the process if memory ran out.
pub fn try_filled<T: Clone>(value: T, length: usize) -> Result<Vec<T>> {
    let mut buffer = Vec::new();
    buffer
        .try_reserve_exact(length)
        .map_err(|_| Error::Memory(length.saturating_mul(size_of::<T>())))?;
    buffer.resize(length, value);
    Ok(buffer)
}
