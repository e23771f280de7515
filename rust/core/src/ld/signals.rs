//! A quick forward selection of a region's signals, which is safe with singular or sampled LD.

use super::Ld;

pub(super) const MAX_SIGNALS: usize = 20;
/// What the first signal must reach, and what a further one must.
pub(super) const MIN_Z: f64 = 3.0;
const SIGNAL_Z: f64 = 5.0;
pub(super) const RIDGE: f64 = 0.02;

#[derive(Clone, Debug, Default)]
pub struct Signals {
    /// In the order of their selection.
    pub variants: Vec<usize>,
    /// The χ² that they explain together.
    pub explained: f64,
}

/// Selects until no variant is left unexplained. A variant whose z is NaN is passed over.
pub fn select_signals(ld: &impl Ld, z: &[f64]) -> Signals {
    let (mut signals, mut factor) = (Signals::default(), Vec::<Vec<f64>>::new());
    let (mut left, mut unexplained) = (z.to_vec(), vec![1.0f64; z.len()]);
    while factor.len() < MAX_SIGNALS {
        let least = if factor.is_empty() { MIN_Z } else { SIGNAL_Z };
        let (mut highest, mut next) = (least * least, None);
        for (variant, (left, unexplained)) in left.iter().zip(&unexplained).enumerate() {
            let variance = unexplained.max(0.0) + RIDGE;
            if left * left > highest * variance {
                (highest, next) = (left * left / variance, Some(variant));
            }
        }
        let Some(variant) = next else { break };
        let pivot = (unexplained[variant].max(0.0) + RIDGE).sqrt();
        let mut column = ld.row(variant);
        for earlier in &factor {
            let loading = earlier[variant];
            std::iter::zip(&mut column, earlier).for_each(|(r, part)| *r -= loading * part);
        }
        let step = left[variant] / pivot;
        for ((r, left), unexplained) in column.iter_mut().zip(&mut left).zip(&mut unexplained) {
            *r /= pivot;
            *left -= step * *r;
            *unexplained -= *r * *r;
        }
        left[variant] = f64::NAN;
        factor.push(column);
        signals.variants.push(variant);
        signals.explained += step * step;
    }
    signals
}
