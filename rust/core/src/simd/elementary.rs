//! The exponential and the logarithm of [`Lanes`], to within a few units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::{Lanes, Simd};

/// Adding this leaves a number's nearest integer in the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// ln 2 in two parts, the first short enough for its multiples to be exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3fe6_2e42_fee0_0000);
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
const EXP_FLOOR: f64 = -700.0;
/// 1/2! to 1/13!
const EXP_TERMS: [f64; 12] = {
    let (mut terms, mut at) = ([0.5; 12], 1);
    while at < terms.len() {
        terms[at] = terms[at - 1] / (at + 2) as f64;
        at += 1;
    }
    terms
};
/// 2/1, 2/3, 2/5 and so on.
const ARTANH_TERMS: [f64; 10] = {
    let (mut terms, mut at) = ([2.0; 10], 1);
    while at < terms.len() {
        terms[at] /= (2 * at + 1) as f64;
        at += 1;
    }
    terms
};

/// From an even number of terms, the lowest first. Taking them in pairs halves the chain of steps
/// that wait on each other.
#[inline(always)]
fn polynomial<const N: usize>(simd: impl Simd, x: Lanes, terms: [f64; N]) -> Lanes {
    let square = x * x;
    let mut sum = x.mul_add(simd, Lanes::splat(terms[N - 1]), Lanes::splat(terms[N - 2]));
    for at in (0..N / 2 - 1).rev() {
        let pair = x.mul_add(
            simd,
            Lanes::splat(terms[2 * at + 1]),
            Lanes::splat(terms[2 * at]),
        );
        sum = sum.mul_add(simd, square, pair);
    }
    sum
}

impl Lanes {
    /// For arguments up to 709. It is 0 from -700 down, which avoids slow subnormal numbers.
    #[inline(always)]
    pub fn exp(self, simd: impl Simd) -> Self {
        let rounded = self.mul_add(simd, Self::splat(LOG2_E), Self::splat(ROUNDER));
        let power = rounded - Self::splat(ROUNDER);
        let rest = power.mul_add(simd, Self::splat(-LN_2_HIGH), self);
        let rest = power.mul_add(simd, Self::splat(-LN_2_LOW), rest);
        let tail = polynomial(simd, rest, EXP_TERMS);
        let series = (rest * rest).mul_add(simd, tail, rest) + Self::ONE;
        Self::from_fn(
            #[inline(always)]
            |i| {
                let bits = series.0[i]
                    .to_bits()
                    .wrapping_add(rounded.0[i].to_bits() << 52);
                f64::from_bits(if self.0[i] > EXP_FLOOR { bits } else { 0 })
            },
        )
    }

    /// For positive, finite, normal arguments.
    #[inline(always)]
    pub fn ln(self, simd: impl Simd) -> Self {
        const ONE: u64 = 1f64.to_bits();
        const LOW: u64 = FRAC_1_SQRT_2.to_bits();
        let shifted = |i: usize| self.0[i].to_bits().wrapping_add(ONE - LOW);
        let biased = Self::from_fn(|i| f64::from_bits(ROUNDER.to_bits() | shifted(i) >> 52));
        let exponent = biased - Self::splat(ROUNDER + 1023.0);
        // The mantissa lies between √½ and √2, where the series of 2 artanh is short.
        let mantissa = Self::from_fn(|i| f64::from_bits((shifted(i) & (u64::MAX >> 12)) + LOW));
        let ratio = (mantissa - Self::ONE) / (mantissa + Self::ONE);
        let series = polynomial(simd, ratio * ratio, ARTANH_TERMS);
        exponent.mul_add(simd, Self::splat(LN_2), ratio * series)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{dispatch, simd::Path};

    #[test]
    fn every_path_agrees_with_the_standard_library() {
        for path in Path::available() {
            for step in -6990..7000 {
                let x = Lanes::from_fn(|i| f64::from(step) / 10.0 + i as f64 / 81.0);
                let exact = Lanes::from_fn(|i| x.0[i].exp());
                let (exp, ln) = dispatch!(path, |simd| (x.exp(simd), exact.ln(simd)));
                for i in 0..8 {
                    assert!((exp.0[i] / exact.0[i] - 1.0).abs() < 1e-15);
                    assert!((ln.0[i] - x.0[i]).abs() < 5e-16 * x.0[i].abs().max(1.0));
                }
            }
            let nothing = Lanes::splat(f64::NEG_INFINITY);
            assert_eq!(dispatch!(path, |simd| nothing.exp(simd)), Lanes::ZERO);
        }
    }
}
