//! The highest point of the ratio estimates' weighted kernel density, and its parametric bootstrap.

use super::median::{Point, sort};
use super::noise::{Generator, WIDTH};
use super::{CorrelatedErrors, Effects, Resampled};
use crate::simd::{LANES, Lanes, Portable, Simd, add_scaled};

/// The coarse density has this many cells to a bandwidth, and its kernel reaches four bandwidths.
const CELLS: f64 = 4.0;
const REACH: usize = 16;
/// The coarse density is within 2% of the true one, so any peak this near its top may be the highest.
const CONTENDER: f64 = 0.96;
const MAD_TO_SD: f64 = 1.4826;

pub struct WeightedMode {
    ratios: Vec<f64>,
    /// By the delta method. The weights are their inverse squares.
    errors: Vec<f64>,
    noise: CorrelatedErrors,
}

impl WeightedMode {
    pub fn new(effects: Effects, noise: CorrelatedErrors) -> Self {
        let Effects {
            bx,
            bx_se,
            by,
            by_se,
        } = effects;
        let ratios: Vec<f64> = by.iter().zip(&bx).map(|(by, bx)| by / bx).collect();
        let errors = (0..bx.len())
            .map(|j| by_se[j].hypot(ratios[j] * bx_se[j]) / bx[j].abs())
            .collect();
        Self {
            ratios,
            errors,
            noise,
        }
    }
}

/// Buffers for finding the modes of many samples.
#[derive(Default)]
struct Finder {
    points: Vec<Point>,
    /// Where each point lies among the cells of `density`.
    places: Vec<f64>,
    density: Vec<f64>,
    kernel: Vec<f64>,
}

impl Finder {
    fn new() -> Self {
        let height = |cell: usize| (-0.5 * ((cell as f64 - REACH as f64) / CELLS).powi(2)).exp();
        Self {
            kernel: (0..2 * REACH).map(height).collect(),
            ..Self::default()
        }
    }

    /// `tolerance` is in bandwidths.
    #[inline(always)]
    fn mode(
        &mut self,
        simd: impl Simd,
        ratios: impl Iterator<Item = f64>,
        errors: &[f64],
        tolerance: f64,
    ) -> f64 {
        self.points.clear();
        self.points
            .extend(ratios.zip(errors.iter().map(|error| error.powi(-2))));
        sort(&mut self.points);
        let bandwidth = self.bandwidth();
        if !bandwidth.is_normal() {
            // Most ratios are the same number.
            return self.points[self.points.len() / 2].0;
        }
        self.spread(simd, bandwidth);
        let (whole, weightless) = (
            self.points.len().next_multiple_of(LANES),
            (self.points[0].0, 0.0),
        );
        self.points.resize(whole, weightless);
        let (places, density) = (&self.places, &self.density);
        let least = CONTENDER * density.iter().copied().fold(0.0, f64::max);
        let mut best = (f64::NAN, f64::NEG_INFINITY);
        for (cell, around) in (1..).zip(density.windows(3)) {
            if around[1] >= least && around[1] > around[0] && around[1] >= around[2] {
                let cell = f64::from(cell)
                    + 0.5 * (around[0] - around[2]) / (around[0] - 2.0 * around[1] + around[2]);
                let near = places
                    .partition_point(|&place| place < cell - REACH as f64)
                    .min(places.len() - 1);
                let start = self.points[near].0 + (cell - places[near]) * bandwidth / CELLS;
                let peak = climb(simd, &self.points, bandwidth, start, tolerance);
                if peak.1 > best.1 {
                    best = peak;
                }
            }
        }
        best.0
    }

    /// Silverman's rule, with the median absolute deviation as the robust spread.
    fn bandwidth(&mut self) -> f64 {
        let count = self.points.len();
        let middles =
            |value: &dyn Fn(usize) -> f64| 0.5 * (value((count - 1) / 2) + value(count / 2));
        let ratios = || self.points.iter().map(|point| point.0);
        let mean = ratios().sum::<f64>() / count as f64;
        let variance =
            ratios().map(|ratio| (ratio - mean).powi(2)).sum::<f64>() / (count - 1) as f64;
        let median = middles(&|i| self.points[i].0);
        // The rank + 1 ratios nearest to the median are consecutive.
        let deviation = |rank: usize| {
            let runs = self.points.iter().zip(&self.points[rank..]);
            runs.map(|(first, last)| (median - first.0).max(last.0 - median))
                .fold(f64::INFINITY, f64::min)
        };
        0.9 * variance.sqrt().min(MAD_TO_SD * middles(&deviation)) * (count as f64).powf(-0.2)
    }

    /// The coarse density. Gaps wider than two kernels are closed up, so a far ratio costs no precision.
    #[inline(always)]
    fn spread(&mut self, simd: impl Simd, bandwidth: f64) {
        let (mut place, mut previous) = (REACH as f64 + 1.0, self.points[0].0);
        self.places.clear();
        for &(ratio, _) in &self.points {
            place += ((ratio - previous) * (CELLS / bandwidth)).min(2.0 * REACH as f64 + 2.0);
            previous = ratio;
            self.places.push(place);
        }
        self.density.clear();
        self.density.resize(place as usize + REACH + 3, 0.0);
        // Ratios are shared between their two cells, and each cell's total is spread once.
        let (mut cell, mut shares) = (REACH + 1, [0.0; 2]);
        for (&place, &(_, weight)) in self.places.iter().zip(&self.points) {
            while cell < place as usize {
                if shares[0] > 0.0 {
                    add_scaled(
                        simd,
                        &mut self.density[cell - REACH..],
                        shares[0],
                        &self.kernel,
                    );
                }
                (cell, shares) = (cell + 1, [shares[1], 0.0]);
            }
            let upper = weight * (place - cell as f64);
            shares = [shares[0] + weight - upper, shares[1] + upper];
        }
        for (cell, share) in (cell..).zip(shares) {
            add_scaled(simd, &mut self.density[cell - REACH..], share, &self.kernel);
        }
    }
}

/// The peak uphill of `at` and its height, by Newton steps of at most a cell. The points fill whole vectors.
#[inline(always)]
fn climb(simd: impl Simd, points: &[Point], bandwidth: f64, mut at: f64, tolerance: f64) -> Point {
    let (mut top, mut longest, mut previous) = (0.0, 1.0 / CELLS, 0.0);
    for _ in 0..100 {
        let [mut height, mut slope, mut bend] = [Lanes::ZERO; 3];
        for points in points.as_chunks::<LANES>().0 {
            let offset = Lanes::from_fn(|i| points[i].0) - Lanes::splat(at);
            let distance = offset * Lanes::splat(1.0 / bandwidth);
            let square = distance * distance;
            let part = Lanes::from_fn(|i| points[i].1) * (square * Lanes::splat(-0.5)).exp(simd);
            height += part;
            slope += part * distance;
            bend += part - part * square;
        }
        let (height, slope, bend) = (height.sum(), slope.sum(), bend.sum());
        if slope * previous < 0.0 {
            longest *= 0.5;
        }
        let step = (slope / bend.max(1e-9 * height)).clamp(-longest, longest);
        (at, top, previous) = (at + step * bandwidth, height + 0.5 * slope * step, slope);
        if step.abs() < tolerance {
            break;
        }
    }
    (at, top)
}

impl Resampled for WeightedMode {
    fn observed(&self) -> f64 {
        Finder::new().mode(Portable, self.ratios.iter().copied(), &self.errors, 1e-9)
    }

    #[inline(always)]
    fn draw(&self, simd: impl Simd, generator: &mut Generator, draws: &mut [[f64; WIDTH]]) {
        let mut finder = Finder::new();
        let mut first = vec![[0.0; WIDTH]; self.ratios.len()];
        let mut second = first.clone();
        for pair in draws.chunks_mut(2) {
            self.noise.fill(simd, generator, &mut first, &mut second);
            for (draws, noise) in pair.iter_mut().zip([&first, &second]) {
                for (i, draw) in draws.iter_mut().enumerate() {
                    let rows = self.ratios.iter().zip(&self.errors).zip(noise);
                    let ratios = rows.map(|((ratio, error), row)| ratio + error * row[i]);
                    // Newton's error is about the square of its last step.
                    *draw = finder.mode(simd, ratios, &self.errors, 0.02);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_far_ratio_does_not_blur_the_mode() {
        let ratios = [0.9, 1.0, 1.1, -1e9, 1e9];
        let mode = Finder::new().mode(Portable, ratios.into_iter(), &[1.0; 5], 1e-9);
        assert!((mode - 1.0).abs() < 1e-9);
    }

    #[test]
    fn equal_ratios_are_their_own_mode() {
        assert_eq!(
            Finder::new().mode(Portable, [2.0, 2.0, 2.0, 5.0].into_iter(), &[1.0; 4], 1e-9),
            2.0
        );
    }
}
