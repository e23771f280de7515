//! A column of text in Arrow's string-view layout, which a DataFrame takes over without a copy.

const LONGEST_INLINE: usize = 12;

/// For each length, the mask of that many bytes.
const FIRST_BYTES: [u128; LONGEST_INLINE + 1] = {
    let (mut masks, mut length) = ([0; LONGEST_INLINE + 1], 0);
    while length <= LONGEST_INLINE {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

#[cold]
fn padded(text: &[u8]) -> u128 {
    u128::from_le_bytes(std::array::from_fn(|place| {
        text.get(place).copied().unwrap_or(0)
    }))
}

#[derive(Debug, Default)]
pub struct TextColumn {
    /// For each cell, its length, then its bytes if they fit, or else its first four and its place.
    pub views: Vec<u128>,
    /// The cells that do not fit in their views.
    pub long_cells: Vec<u8>,
    pub missing_rows: Vec<u32>,
}

impl TextColumn {
    pub(crate) fn with_capacity(rows: usize) -> Self {
        Self {
            views: Vec::with_capacity(rows),
            ..Self::default()
        }
    }

    /// Adds the first `length` bytes of `text`. What follows them only makes the load quicker.
    #[inline(always)]
    pub(crate) fn push(&mut self, text: &[u8], length: usize) {
        let bytes = match text.first_chunk() {
            Some(&window) => u128::from_le_bytes(window),
            None => padded(text),
        };
        let content = if length <= LONGEST_INLINE {
            bytes & FIRST_BYTES[length]
        } else {
            let place = self.long_cells.len() as u128;
            self.long_cells.extend_from_slice(&text[..length]);
            u128::from(bytes as u32) | place << 64
        };
        self.views.push(length as u128 | content << 32);
    }

    pub(crate) fn push_missing(&mut self) {
        self.missing_rows.push(self.views.len() as u32);
        self.views.push(0);
    }

    #[cfg(test)]
    pub(super) fn cells(&self) -> Vec<Option<String>> {
        let cell = |(row, view): (usize, &u128)| {
            let (length, place) = (*view as u32 as usize, (view >> 96) as usize);
            let inline = view.to_le_bytes();
            let bytes = match length {
                0..=LONGEST_INLINE => &inline[4..4 + length],
                _ => &self.long_cells[place..place + length],
            };
            let present = !self.missing_rows.contains(&(row as u32));
            present.then(|| String::from_utf8(bytes.to_vec()).unwrap())
        };
        self.views.iter().enumerate().map(cell).collect()
    }
}
