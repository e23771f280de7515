//! Level-one operations on slices, for use inside kernels.

use super::{LANES, Lanes, Simd};

#[inline(always)]
pub fn dot(simd: impl Simd, a: &[f64], b: &[f64]) -> f64 {
    let (a_lanes, a_rest) = a.as_chunks::<LANES>();
    let (b_lanes, b_rest) = b[..a.len()].as_chunks::<LANES>();
    let (a_blocks, a_lanes) = a_lanes.as_chunks::<4>();
    let (b_blocks, b_lanes) = b_lanes.as_chunks::<4>();
    // Four sums hide the latency of the multiply-add.
    let mut sums = [Lanes::ZERO; 4];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for i in 0..4 {
            sums[i] = Lanes(a[i]).mul_add(simd, Lanes(b[i]), sums[i]);
        }
    }
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (a, b) in a_lanes.iter().zip(b_lanes) {
        sum = Lanes(*a).mul_add(simd, Lanes(*b), sum);
    }
    // If LLVM sees this sum's tree, it vectorises the loops above to match: two lanes wide.
    let mut sum = std::hint::black_box(sum).sum();
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum = simd.mul_add(*a, *b, sum);
    }
    sum
}

/// `target += scale * source`
#[inline(always)]
pub fn add_scaled(simd: impl Simd, target: &mut [f64], scale: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target = simd.mul_add(scale, *source, *target);
    }
}

/// The places at which two slices pass a test that few do. Unlike a search, a count has vector instructions.
#[inline(always)]
pub fn rare_places(a: &[f64], b: &[f64], passes: impl Fn(f64, f64) -> bool) -> Vec<usize> {
    const CHUNK: usize = 256;
    let mut places = Vec::new();
    for (chunk, (a, b)) in a.chunks(CHUNK).zip(b.chunks(CHUNK)).enumerate() {
        if a.iter().zip(b).filter(|(a, b)| passes(**a, **b)).count() > 0 {
            let own = (0..a.len()).filter(|&at| passes(a[at], b[at]));
            places.extend(own.map(|at| chunk * CHUNK + at));
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{dispatch, simd::Path};

    #[test]
    fn every_path_matches_a_plain_loop_at_every_length() {
        for path in Path::available() {
            for length in 0..80 {
                let a: Vec<f64> = (0..length).map(|i| f64::from(i).sin()).collect();
                let mut b: Vec<f64> = (0..length).map(|i| f64::from(i).cos()).collect();
                let expected: f64 = a.iter().zip(&b).map(|(a, b)| a * (b + 2.0 * a)).sum();
                dispatch!(path, |simd| add_scaled(simd, &mut b, 2.0, &a));
                assert!((dispatch!(path, |simd| dot(simd, &a, &b)) - expected).abs() < 1e-12);
            }
        }
    }
}
