//! Exact enumeration: cuts the models into tasks of equal shape for the lanes, and sums them.
//!
//! A model is a *prefix* of its highest columns and a subset of the *tail*, the columns below the
//! prefix. Prefixes of one size and one lowest column have the same tail, so eight of them can walk
//! through its subsets in step.

use nalgebra::DMatrix;

use super::lane_walk::{Prefixes, Scaled, Walk};
use super::{Posterior, Regression, Sizes, Tally, shotgun};
use crate::error::require;
use crate::simd::{LANES, Path};
use crate::{Control, Result, dispatch};

/// About half an hour of one core.
const MAX_MODELS: f64 = 1e12;
const TASKS: f64 = 512.0;
/// In steps of the walk, each of which scores one model in every lane.
const MIN_TASK_STEPS: f64 = 20_000.0;
const SCOUT_ITERATIONS: u64 = 50;

/// How many models have one of these sizes.
pub fn model_count(columns: usize, sizes: Sizes) -> f64 {
    (sizes.min..=sizes.max.min(columns))
        .map(|size| binomial(columns, size))
        .sum()
}

/// The posterior over all models of these sizes, with the `keep` best. Progress is in models.
pub fn enumerate(
    regression: &Regression<DMatrix<f64>>,
    sizes: Sizes,
    keep: usize,
    path: Path,
    control: &Control,
) -> Result<Posterior> {
    let columns = regression.columns();
    let sizes = sizes.within(columns)?;
    let walked = model_count(columns, Sizes { min: 0, ..sizes });
    require(walked <= MAX_MODELS, || {
        format!(
            "{columns} exposures make {walked:.1e} models of up to {} exposures, and exact search \
             takes at most {MAX_MODELS:.0e}. Lower --max-size, or use --search auto.",
            sizes.max
        )
    })?;
    let scaled = Scaled::new(regression, sizes)?;
    // A short search tells the scale of the weights, and how good a model must be to be listed.
    let scout = shotgun(
        regression,
        sizes,
        SCOUT_ITERATIONS,
        keep,
        0,
        path,
        &Control::default(),
    )?;
    let mut empty = Tally::new(columns, sizes, keep);
    empty.shift = scout.best[0].log_weight;
    if let Some(last) = scout.best.get(keep.max(1) - 1) {
        empty.cutoff = last.log_weight - 1e-3;
    }
    let job = Job {
        scaled,
        empty,
        path,
        control,
    };
    let mut tally = job.sum(&plan(columns, sizes.max))?;
    tally.models = model_count(columns, sizes) as u64;
    job.scaled.restore_units(&mut tally.effects);
    Ok(tally.finish())
}

/// A run of prefixes that share their size and their lowest column, which is `tail`.
#[derive(Clone, Copy)]
struct Task {
    size: usize,
    tail: usize,
    /// The most tail columns that may join a prefix.
    depth: usize,
    first: u64,
    count: u64,
}

impl Task {
    fn models_per_prefix(self) -> f64 {
        model_count(
            self.tail,
            Sizes {
                min: 0,
                max: self.depth,
            },
        )
    }

    /// The cost of one batch of lanes, in steps of the walk.
    fn batch_cost(self) -> f64 {
        let (size, tail) = (
            self.size as f64,
            if self.depth == 0 {
                0.0
            } else {
                self.tail as f64
            },
        );
        let complement = if self.depth > 1 {
            size * tail * tail / 20.0
        } else {
            0.0
        };
        self.models_per_prefix() + 8.0 + size * (size + tail) + complement
    }

    fn cost(self) -> f64 {
        self.count.div_ceil(LANES as u64) as f64 * self.batch_cost()
    }
}

/// The tasks depend on the problem alone, so that the sums do not depend on the threads.
fn plan(columns: usize, max_size: usize) -> Vec<Task> {
    let groups = |prefix_size: usize| {
        let mut groups = vec![Task {
            size: 0,
            tail: 0,
            depth: 0,
            first: 0,
            count: 1,
        }];
        for size in 1..=prefix_size {
            let depth = if size == prefix_size {
                max_size - size
            } else {
                0
            };
            groups.extend((0..=columns - size).map(|tail| {
                let count = binomial(columns - tail - 1, size - 1) as u64;
                Task {
                    size,
                    tail,
                    depth,
                    first: 0,
                    count,
                }
            }));
        }
        groups
    };
    // Longer prefixes fill the lanes better, but each must be set up. One huge batch would leave
    // the other threads idle.
    let cost = |groups: &[Task]| {
        let largest = groups
            .iter()
            .map(|group| group.batch_cost())
            .fold(0.0, f64::max);
        groups.iter().map(|group| group.cost()).sum::<f64>() + 4.0 * largest
    };
    let choices = (max_size.min(1)..=max_size).map(groups);
    let best = choices
        .min_by(|a, b| cost(a).total_cmp(&cost(b)))
        .expect("the range is not empty");
    let task_cost = (cost(&best) / TASKS).max(MIN_TASK_STEPS);
    let split = |group: Task| {
        let each = (task_cost / group.batch_cost()).ceil() as usize * LANES;
        let firsts = (0..group.count).step_by(each);
        firsts.map(move |first| Task {
            first,
            count: (group.count - first).min(each as u64),
            ..group
        })
    };
    best.into_iter().flat_map(split).collect()
}

struct Job<'a> {
    scaled: Scaled,
    empty: Tally,
    path: Path,
    control: &'a Control,
}

impl Job<'_> {
    fn sum(&self, tasks: &[Task]) -> Result<Tally> {
        if let [task] = tasks {
            return self.run(*task, self.empty.clone());
        }
        let (left, right) = tasks.split_at(tasks.len() / 2);
        let (left, right) = rayon::join(|| self.sum(left), || self.sum(right));
        Ok(left?.merge(right?))
    }

    fn run(&self, task: Task, tally: Tally) -> Result<Tally> {
        let columns = self.empty.inclusion.len();
        let tail = if task.depth == 0 { 0 } else { task.tail };
        let tally = dispatch!(self.path, |simd| {
            let mut walk = Walk::new(simd, &self.scaled, tally, task.size, tail, task.depth);
            let mut prefix = unrank(task, columns);
            for start in (0..task.count).step_by(LANES) {
                self.control.check()?;
                let mut batch = Prefixes::new(&prefix);
                for _ in 0..(task.count - start).min(LANES as u64) {
                    batch.push(&prefix);
                    advance(&mut prefix);
                }
                walk.visit(batch, self.control);
            }
            self.control.check()?;
            Ok(walk.finish())
        })?;
        // The scout missed a far better model. The weights overflowed, but its log weight is exact.
        let best = tally
            .best
            .iter()
            .map(|model| model.log_weight)
            .fold(f64::MIN, f64::max);
        if best > tally.shift + 200.0 {
            let mut rescaled = self.empty.clone();
            rescaled.shift = best;
            return self.run(task, rescaled);
        }
        self.control
            .advance((task.count as f64 * task.models_per_prefix()) as u64);
        Ok(tally)
    }
}

/// The task's first prefix, in ascending order. Prefixes are ranked colexicographically.
fn unrank(task: Task, columns: usize) -> Vec<usize> {
    let mut prefix = vec![task.tail; task.size];
    let mut rank = task.first as f64;
    for place in (1..task.size).rev() {
        let offset = (0..columns - task.tail).rfind(|&offset| binomial(offset, place) <= rank);
        let offset = offset.expect("no subset is smaller than the first");
        rank -= binomial(offset, place);
        prefix[place] = task.tail + 1 + offset;
    }
    prefix
}

/// Moves to the next prefix with the same lowest column.
fn advance(prefix: &mut [usize]) {
    for place in 1..prefix.len() {
        prefix[place] += 1;
        if prefix.get(place + 1) != Some(&prefix[place]) {
            return;
        }
        prefix[place] = prefix[0] + place;
    }
}

/// Exact for every count that is small enough to enumerate.
fn binomial(n: usize, k: usize) -> f64 {
    if k > n {
        return 0.0;
    }
    (0..k.min(n - k)).fold(1.0, |product, i| product * (n - i) as f64 / (i + 1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;
    use crate::subsets::testing::{Design, assert_same_posterior, direct_posterior};

    fn on_path(regression: &Regression<DMatrix<f64>>, sizes: Sizes, path: Path) -> Posterior {
        enumerate(regression, sizes, 20, path, &Control::default()).unwrap()
    }

    #[test]
    fn every_path_gives_the_posterior_of_the_formulas() {
        let odd = Design {
            observations: 61,
            ..Design::WEAK
        };
        let duplicates = Design {
            correlation: 0.999_999,
            ..Design::STRONG
        };
        for design in [Design::WEAK, odd, Design::STRONG, duplicates] {
            let regression = design.build();
            for (min, max) in [
                (0, 0),
                (0, 1),
                (0, 2),
                (1, 3),
                (0, 5),
                (6, 8),
                (0, 11),
                (11, 11),
            ] {
                let sizes = Sizes { min, max };
                let expected = direct_posterior(&regression, sizes, 20);
                for path in Path::available() {
                    assert_same_posterior(&on_path(&regression, sizes, path), &expected, 1e-8);
                }
            }
        }
    }

    #[test]
    fn every_path_matches_the_portable_one_over_many_tasks() {
        let regression = Design {
            columns: 24,
            ..Design::WEAK
        }
        .build();
        let sizes = Sizes { min: 0, max: 9 };
        let portable = on_path(&regression, sizes, Path::PORTABLE);
        for path in Path::available() {
            assert_same_posterior(&on_path(&regression, sizes, path), &portable, 1e-12);
        }
    }

    #[test]
    fn the_tasks_hold_every_model_once() {
        for (columns, max) in [(30, 12), (118, 4), (1000, 2), (49, 8), (5, 5)] {
            let tasks = plan(columns, max);
            let models: f64 = tasks
                .iter()
                .map(|task| task.count as f64 * task.models_per_prefix())
                .sum();
            assert_eq!(models, model_count(columns, Sizes { min: 0, max }));
        }
        assert_eq!(model_count(30, Sizes { min: 0, max: 12 }), 194_129_627.0);
    }

    #[test]
    fn a_model_far_above_the_expected_scale_does_not_overflow() {
        let (regression, sizes) = (Design::STRONG.build(), Sizes { min: 0, max: 4 });
        let mut empty = Tally::new(11, sizes, 20);
        empty.shift = 0.0;
        let scaled = Scaled::new(&regression, sizes).unwrap();
        let job = Job {
            scaled,
            empty,
            path: Path::chosen(),
            control: &Control::default(),
        };
        let mut tally = job.sum(&plan(11, 4)).unwrap();
        job.scaled.restore_units(&mut tally.effects);
        let expected = direct_posterior(&regression, sizes, 20);
        assert!(expected.log_evidence > 2000.0);
        tally.models = expected.models;
        assert_same_posterior(&tally.finish(), &expected, 1e-9);
    }

    #[test]
    fn too_many_models_are_refused() {
        let regression = Design {
            columns: 200,
            ..Design::WEAK
        }
        .build();
        let refused = enumerate(
            &regression,
            Sizes { min: 0, max: 12 },
            1,
            Path::chosen(),
            &Control::default(),
        );
        assert!(matches!(refused, Err(Error::Input(cause)) if cause.contains("--max-size")));
    }
}
