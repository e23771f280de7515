//! Normal errors for many draws side by side, from generators that fill vector registers.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, PI};

use nalgebra::DMatrix;
use rand::Rng;

use crate::random::stream;
use crate::simd::{Simd, add_scaled};

/// Draws that are made side by side.
pub const WIDTH: usize = 64;

/// One xoshiro128++ generator for each draw.
pub struct Generator {
    state: [[u32; WIDTH]; 4],
}

impl Generator {
    pub fn new(seed: u64, index: u64) -> Self {
        let mut seeds = stream(seed, index);
        Self {
            state: std::array::from_fn(|_| std::array::from_fn(|_| seeds.next_u32())),
        }
    }

    #[inline(always)]
    pub fn bits(&mut self) -> [u32; WIDTH] {
        let [a, b, c, d] = &mut self.state;
        let mut bits = [0; WIDTH];
        for i in 0..WIDTH {
            bits[i] = a[i].wrapping_add(d[i]).rotate_left(7).wrapping_add(a[i]);
            let shifted = b[i] << 9;
            c[i] ^= a[i];
            d[i] ^= b[i];
            b[i] ^= c[i];
            a[i] ^= d[i];
            c[i] ^= shifted;
            d[i] = d[i].rotate_left(11);
        }
        bits
    }

    /// Box-Muller in single precision: good to 1e-6, out to 6.6 standard deviations.
    #[inline(always)]
    fn normal_pairs(&mut self, first: &mut [f64; WIDTH], second: &mut [f64; WIDTH]) {
        let (radii, angles) = (self.bits(), self.bits());
        for i in 0..WIDTH {
            let uniform = ((radii[i] >> 1) as i32 as f32 + 0.5) * 0.5f32.powi(31);
            let radius = (-2.0 * log(uniform)).sqrt();
            // The angle covers half the circle, and the lowest bit chooses the half.
            let radius = f32::from_bits(radius.to_bits() ^ (angles[i] << 31));
            let (sin, cos) = sin_cos(angles[i] as i32 as f32 * (PI * 0.5f32.powi(32)));
            first[i] = f64::from(radius * sin);
            second[i] = f64::from(radius * cos);
        }
    }
}

/// For positive normal numbers, by the series of atanh around the nearest power of two.
#[inline(always)]
fn log(x: f32) -> f32 {
    let exponent = (x.to_bits() as i32 - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits((x.to_bits() as i32 - (exponent << 23)) as u32);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    exponent as f32 * LN_2 + s * (2.0 + s2 * (2.0 / 3.0 + s2 * (2.0 / 5.0 + s2 * (2.0 / 7.0))))
}

/// For |x| up to π/2, by Taylor series at the half angle.
#[inline(always)]
fn sin_cos(x: f32) -> (f32, f32) {
    let half = 0.5 * x;
    let h2 = half * half;
    let sin = half * (1.0 - h2 * (1.0 / 6.0 - h2 * (1.0 / 120.0 - h2 * (1.0 / 5040.0))));
    let cos = 1.0 - h2 * (0.5 - h2 * (1.0 / 24.0 - h2 * (1.0 / 720.0 - h2 * (1.0 / 40320.0))));
    (2.0 * sin * cos, 1.0 - 2.0 * sin * sin)
}

/// Standard normal errors of the variants, correlated if given the lower Cholesky factor of their LD.
#[derive(Clone, Debug, Default)]
pub struct CorrelatedErrors(pub Option<DMatrix<f64>>);

impl CorrelatedErrors {
    /// Fills two independent sets of errors, with a row for each variant.
    #[inline(always)]
    pub fn fill(
        &self,
        simd: impl Simd,
        generator: &mut Generator,
        first: &mut [[f64; WIDTH]],
        second: &mut [[f64; WIDTH]],
    ) {
        for (first, second) in first.iter_mut().zip(second.iter_mut()) {
            generator.normal_pairs(first, second);
        }
        let Some(root) = &self.0 else { return };
        for errors in [first, second] {
            // From the last row up, so that each reads rows that are still independent.
            for row in (0..errors.len()).rev() {
                let mut sum = [0.0; WIDTH];
                for (column, source) in errors[..=row].iter().enumerate() {
                    add_scaled(simd, &mut sum, root[(row, column)], source);
                }
                errors[row] = sum;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Portable;
    use crate::special::log_normal_tail;

    #[test]
    fn the_series_match_the_library() {
        for i in 1..=1000 {
            let u = i as f32 / 1000.0;
            assert!((log(u.powi(3)) - u.powi(3).ln()).abs() < 4e-6);
            let (sin, cos) = sin_cos((u - 0.5) * PI);
            assert!((sin - ((u - 0.5) * PI).sin()).abs() < 2e-6);
            assert!((cos - ((u - 0.5) * PI).cos()).abs() < 2e-6);
        }
    }

    #[test]
    fn errors_have_normal_tails_and_the_given_correlation() {
        let noise = CorrelatedErrors(Some(DMatrix::from_row_slice(2, 2, &[1.0, 0.0, 0.6, 0.8])));
        let mut generator = Generator::new(1, 0);
        let (mut x, mut y) = ([[0.0; WIDTH]; 2], [[0.0; WIDTH]; 2]);
        let mut columns = [const { Vec::new() }; 4];
        for _ in 0..10_000 {
            noise.fill(Portable, &mut generator, &mut x, &mut y);
            for (column, row) in columns.iter_mut().zip(x.iter().chain(&y)) {
                column.extend_from_slice(row);
            }
        }
        let count = columns[0].len() as f64;
        for column in &columns {
            for z in [-3.5, -2.0, -0.5, 0.0, 1.0, 3.5] {
                let p = log_normal_tail(z).exp();
                let share = column.iter().filter(|&&value| value > z).count() as f64 / count;
                assert!((share - p).abs() < 4.0 * (p * (1.0 - p) / count).sqrt());
            }
        }
        let product =
            |a: usize, b: usize| crate::simd::dot(Portable, &columns[a], &columns[b]) / count;
        assert!((product(0, 1) - 0.6).abs() < 0.006 && (product(2, 3) - 0.6).abs() < 0.006);
        assert!(product(0, 2).abs() < 0.006);
    }
}
