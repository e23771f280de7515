//! The posterior odds of two regressions on the same columns, such as MR-BMA's without and with a
//! cause outside the panel.
//!
//! The two may favour quite different models, so a ladder of regressions leads from one to the other.
//! A chain on each rung scores its models on the neighbouring rungs, and the geometric bridge of Meng
//! and Wong (1996) gives the ratio of each pair's evidence.

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::error::require;
use crate::random::stream;
use crate::simd::Path;
use crate::subsets::{CHAINS, Chain, ModelFit, Regression, Sizes, Stopping};
use crate::{Control, Result};

pub type Rung = Regression<DMatrix<f64>>;

const BURN_IN: u64 = 16;
/// A rung starts from the model of the one below, which is nearly right for it.
const RUNG_BURN_IN: u64 = 6;
const FIRST_SWEEPS: u64 = 8;
/// The error from a few short chains is itself uncertain, so the odds may be this many errors nearer to even.
const DOUBT: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Odds {
    pub log_odds: f64,
    pub log_odds_se: f64,
    pub sweeps: u64,
}

/// The odds of the last rung against the first. `log_base` is that of their empty models, and
/// `stopping.precision` is for the probability.
pub fn ladder_odds(
    rungs: &[&Rung],
    log_base: f64,
    sizes: Sizes,
    stopping: Stopping,
    seed: u64,
    path: Path,
    control: &Control,
) -> Result<Odds> {
    let alike = |pair: &[&Rung]| pair[0].columns() == pair[1].columns();
    require(rungs.len() > 1 && rungs.windows(2).all(alike), || {
        "A ladder needs two or more regressions on the same columns.".into()
    })?;
    let sizes = sizes.within(rungs[0].candidates().len())?;
    let start = |index| Ladder::new(rungs, sizes, seed, index, path);
    let mut ladders: Vec<Ladder> = (0..CHAINS).into_par_iter().map(start).collect();
    let (mut done, mut more) = (0, FIRST_SWEEPS);
    loop {
        ladders
            .par_iter_mut()
            .try_for_each(|ladder| ladder.climb(more, control))?;
        done += more;
        let (log_ratio, log_odds_se) = jackknife(&ladders);
        let (log_odds, sweeps) = (log_base + log_ratio, done * (CHAINS * rungs.len()) as u64);
        let odds = (DOUBT * log_odds_se - log_odds.abs()).min(0.0).exp();
        let error = log_odds_se * odds / (1.0 + odds).powi(2);
        if error <= stopping.precision || sweeps >= stopping.most_sweeps {
            return Ok(Odds {
                log_odds,
                log_odds_se,
                sweeps,
            });
        }
        more = done / 2;
    }
}

/// A chain on each rung, and for each step the log sums of √(other rung's weight / own weight).
struct Ladder<'a> {
    chains: Vec<Chain<'a, DMatrix<f64>>>,
    upward: Vec<f64>,
    downward: Vec<f64>,
}

impl<'a> Ladder<'a> {
    fn new(rungs: &[&'a Rung], sizes: Sizes, seed: u64, index: usize, path: Path) -> Self {
        let random = |rung: usize| stream(seed, (index * rungs.len() + rung) as u64);
        let mut chains = vec![Chain::new(rungs[0], sizes, BURN_IN, random(0), path)];
        for (below, rung) in rungs[1..].iter().enumerate() {
            let start = chains[below].factor.chosen();
            let mut chain = Chain::at(rung, sizes, start, random(below + 1), path);
            (0..RUNG_BURN_IN).for_each(|_| chain.sweep(None));
            chains.push(chain);
        }
        let nothing = vec![f64::NEG_INFINITY; rungs.len() - 1];
        Ladder {
            chains,
            upward: nothing.clone(),
            downward: nothing,
        }
    }

    fn climb(&mut self, sweeps: u64, control: &Control) -> Result<()> {
        let rungs: Vec<&Rung> = self.chains.iter().map(|c| c.factor.regression()).collect();
        let mut fit = ModelFit::default();
        for (at, chain) in self.chains.iter_mut().enumerate() {
            for _ in 0..sweeps {
                control.check()?;
                chain.sweep(None);
                let (model, own) = (chain.factor.chosen(), chain.factor.log_weight());
                let mut add = |sum: &mut f64, rung: &Rung| {
                    *sum = log_add(*sum, 0.5 * (fit.solve(rung, model) - own));
                };
                if let Some(sum) = self.upward.get_mut(at) {
                    add(sum, rungs[at + 1]);
                }
                if let Some(below) = at.checked_sub(1) {
                    add(&mut self.downward[below], rungs[below]);
                }
            }
        }
        Ok(())
    }
}

/// The log ratio of the evidence, and its standard error from leaving out each ladder in turn.
fn jackknife(ladders: &[Ladder]) -> (f64, f64) {
    let without = |skipped: usize| -> f64 {
        let others = || (0..ladders.len()).filter(|&index| index != skipped);
        let step = |at: usize| {
            let (up, down) = others()
                .map(|index| (ladders[index].upward[at], ladders[index].downward[at]))
                .reduce(|a, b| (log_add(a.0, b.0), log_add(a.1, b.1)))
                .expect("there are several ladders");
            up - down
        };
        (0..ladders[0].upward.len()).map(step).sum()
    };
    let partial: Vec<f64> = (0..ladders.len()).map(without).collect();
    let count = ladders.len() as f64;
    let mean = partial.iter().sum::<f64>() / count;
    let squares: f64 = partial.iter().map(|value| (value - mean).powi(2)).sum();
    (
        without(usize::MAX),
        (squares * (count - 1.0) / count).sqrt(),
    )
}

fn log_add(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subsets::testing::{Design, direct_posterior};

    #[test]
    fn every_path_finds_the_ratio_of_the_enumerated_evidence() {
        let sizes = Sizes { min: 0, max: 11 };
        let rungs = [0.3, 0.2, 0.1, 0.02].map(|r_squared| {
            let design = Design {
                r_squared,
                ..Design::WEAK
            };
            design.build()
        });
        let evidence = |rung: &Rung| direct_posterior(rung, sizes, 1).log_evidence;
        let log_base = evidence(&rungs[0]) - evidence(&rungs[3]);
        let stopping = Stopping {
            precision: 0.005,
            most_sweeps: 10_000_000,
        };
        for path in Path::available() {
            let control = &Control::default();
            let odds = ladder_odds(
                &rungs.each_ref(),
                log_base,
                sizes,
                stopping,
                1,
                path,
                control,
            )
            .unwrap();
            assert!(
                odds.log_odds_se <= 0.02 && odds.log_odds.abs() < 0.08,
                "{odds:?}"
            );
        }
    }
}
