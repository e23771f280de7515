//! Reads a number, most often without a branch on its digits.

const ZEROS: u64 = u64::from_ne_bytes([b'0'; 8]);
const POWERS_OF_TEN: [f64; 9] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8];

/// The number in the first `length` bytes of `text`, correctly rounded.
#[inline]
pub(super) fn parse(text: &[u8], length: usize) -> Option<f64> {
    short_decimal(text, length)
        .or_else(|| whole_number(text, length))
        .or_else(|| fast_float2::parse(&text[..length]).ok())
}

/// Forms like -0.0123456: one digit, a point and up to eight more. Most statistics are written so.
#[inline]
fn short_decimal(text: &[u8], length: usize) -> Option<f64> {
    let window: &[u8; 11] = text.first_chunk()?;
    let sign = usize::from(window[0] == b'-');
    let (units, places) = (
        window[sign].wrapping_sub(b'0'),
        length.wrapping_sub(sign + 2),
    );
    if window[sign + 1] != b'.' || units > 9 || !(1..=8).contains(&places) {
        return None;
    }
    let fraction = digits(*window[sign + 2..].first_chunk()?, places)?;
    // Both terms of the quotient are exact, so it is rounded once.
    let scale = POWERS_OF_TEN[places];
    let magnitude = (f64::from(units) * scale + f64::from(fraction)) / scale;
    Some(f64::from_bits(magnitude.to_bits() | (sign as u64) << 63))
}

/// Up to nine digits, as positions and sample sizes have.
#[inline]
fn whole_number(text: &[u8], length: usize) -> Option<f64> {
    let [first, rest @ ..] = *text.first_chunk::<9>()?;
    let (first, places) = (first.wrapping_sub(b'0'), length.wrapping_sub(1));
    if first > 9 || !(1..=8).contains(&places) {
        return None;
    }
    Some(f64::from(first) * POWERS_OF_TEN[places] + f64::from(digits(rest, places)?))
}

/// The value of the first `count` bytes, from 1 to 8, if all are digits.
#[inline]
fn digits(bytes: [u8; 8], count: usize) -> Option<u32> {
    let digits = (u64::from_le_bytes(bytes) ^ ZEROS) << (8 * (8 - count));
    if (digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(10_000).wrapping_add(fours >> 32) as u32)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    #[test]
    fn it_agrees_with_the_standard_library_to_the_bit() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
        for round in 0..300_000 {
            let value =
                random.random_range(-11.0..11.0) * 10f64.powi(random.random_range(-9..10).max(0));
            let mut cell = format!("{value:.*}", round % 12);
            if round % 5 == 0 {
                let stray = ['e', '-', '.', '/', ':', 'é'][random.random_range(0..6)];
                cell.insert(random.random_range(0..=cell.len()), stray);
            }
            let ours = super::parse(format!("{cell}\t1234567890").as_bytes(), cell.len());
            assert_eq!(
                ours.map(f64::to_bits),
                cell.parse().ok().map(f64::to_bits),
                "{cell}"
            );
        }
    }
}
