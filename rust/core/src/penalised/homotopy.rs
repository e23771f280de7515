//! The whole lasso path, which is linear between knots (Efron et al. 2004).

use crate::dispatch;
use crate::simd::{Path, Simd, add_scaled, dot};

/// A column with less than this share unexplained by the active ones cannot join them.
const MIN_PIVOT: f64 = 1e-11;
/// Below this share of the first penalty, correlations are rounding error.
const MIN_PENALTY: f64 = 1e-11;

#[derive(Default)]
pub struct Knots {
    pub penalties: Vec<f64>,
    /// All coefficients at the first knot, then at the second, and so on.
    pub effects: Vec<f64>,
}

/// The minimisers of RSS / 2 + penalty |b|₁, from the penalty that selects nothing to `least`.
pub fn lasso_knots(gram: &[f64], xy: &[f64], least: f64, most_steps: usize) -> Knots {
    dispatch!(Path::chosen(), |simd| follow(
        simd, gram, xy, least, most_steps
    ))
}

enum Event {
    Joins { column: usize, sign: f64 },
    Leaves { place: usize },
    End,
}

#[inline(always)]
fn follow(simd: impl Simd, gram: &[f64], xy: &[f64], least: f64, most_steps: usize) -> Knots {
    let d = xy.len();
    let mut penalty = xy.iter().fold(0.0_f64, |most, c| most.max(c.abs()));
    let least = least.max(MIN_PENALTY * penalty);
    let (mut effects, mut slopes) = (vec![0.0_f64; d], vec![0.0; d]);
    let mut unexplained = xy.to_vec();
    let (mut active, mut may_join) = (Active::default(), vec![true; d]);
    let (mut knots, mut just_left) = (Knots::default(), None);
    for _ in 0..=most_steps {
        let direction = active.direction(simd);
        slopes.fill(0.0);
        for (&column, &rate) in active.columns.iter().zip(&direction) {
            add_scaled(simd, &mut slopes, rate, &gram[column * d..][..d]);
        }
        let (mut step, mut event) = ((penalty - least).max(0.0), Event::End);
        for column in (0..d).filter(|&column| may_join[column]) {
            for sign in [1.0, -1.0] {
                let gap = (penalty - sign * unexplained[column]).max(0.0);
                let closing = 1.0 - sign * slopes[column];
                if gap < step * closing && just_left != Some((column, sign)) {
                    (step, event) = (gap / closing, Event::Joins { column, sign });
                }
            }
        }
        for (place, &column) in active.columns.iter().enumerate() {
            let closing = -active.signs[place] * direction[place];
            if effects[column].abs() < step * closing {
                (step, event) = (effects[column].abs() / closing, Event::Leaves { place });
            }
        }
        penalty -= step;
        add_scaled(simd, &mut unexplained, -step, &slopes);
        for (&column, &rate) in active.columns.iter().zip(&direction) {
            effects[column] += step * rate;
        }
        just_left = None;
        match event {
            Event::Joins { column, sign } => {
                active.push(simd, column, sign, &gram[column * d..][..d]);
                may_join[column] = false;
            }
            Event::Leaves { place } => {
                effects[active.columns[place]] = 0.0;
                just_left = Some((active.columns[place], active.signs[place]));
                active.remove(place);
                may_join.fill(true);
                active.columns.iter().for_each(|&j| may_join[j] = false);
            }
            Event::End => {}
        }
        knots.penalties.push(penalty);
        knots.effects.extend_from_slice(&effects);
        if matches!(event, Event::End) {
            break;
        }
    }
    knots
}

/// The columns in the model, with the rows of the lower Cholesky factor of their Gram matrix.
#[derive(Default)]
struct Active {
    columns: Vec<usize>,
    signs: Vec<f64>,
    factor: Vec<Vec<f64>>,
}

impl Active {
    #[inline(always)]
    fn solve_lower(&self, simd: impl Simd, values: &mut [f64]) {
        for (i, row) in self.factor.iter().enumerate() {
            values[i] = (values[i] - dot(simd, &row[..i], values)) / row[i];
        }
    }

    /// How fast each coefficient grows as the penalty falls.
    #[inline(always)]
    fn direction(&self, simd: impl Simd) -> Vec<f64> {
        let mut rates = self.signs.clone();
        self.solve_lower(simd, &mut rates);
        for (i, row) in self.factor.iter().enumerate().rev() {
            let rate = rates[i] / row[i];
            add_scaled(simd, &mut rates[..i], -rate, row);
            rates[i] = rate;
        }
        rates
    }

    /// Adds a column, unless it repeats what the others hold.
    #[inline(always)]
    fn push(&mut self, simd: impl Simd, column: usize, sign: f64, products: &[f64]) {
        let mut row: Vec<f64> = self.columns.iter().map(|&j| products[j]).collect();
        self.solve_lower(simd, &mut row);
        let pivot = products[column] - dot(simd, &row, &row);
        if pivot > MIN_PIVOT * products[column] {
            row.push(pivot.sqrt());
            self.factor.push(row);
            self.columns.push(column);
            self.signs.push(sign);
        }
    }

    /// Each later row is then one too long, and a rotation clears its last element.
    fn remove(&mut self, place: usize) {
        self.columns.remove(place);
        self.signs.remove(place);
        self.factor.remove(place);
        for i in place..self.factor.len() {
            let (a, b) = (self.factor[i][i], self.factor[i][i + 1]);
            let length = (a * a + b * b).sqrt();
            let (cos, sin) = (a / length, b / length);
            for row in &mut self.factor[i..] {
                (row[i], row[i + 1]) = (
                    cos * row[i] + sin * row[i + 1],
                    cos * row[i + 1] - sin * row[i],
                );
            }
            self.factor[i].pop();
        }
    }
}
