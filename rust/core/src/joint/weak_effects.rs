//! What an outcome has left at an exposure's QTLs that is too weak to be a signal.
//!
//! The sampler has no term for such effects, yet they may come by another route than the exposure.
//! Every account of a locus is therefore weighed against one in which they do.

use super::locus::{Context, Signal};
use super::priors::EQTL;
use super::region::{Claim, LeftOver, MeasuredGene, Pair};

#[derive(Clone, Default)]
pub(super) struct WeakEffects {
    /// If the claimed signals are at the exposure's QTLs: each other QTL's `share`, and the Bayes
    /// factor of an effect there.
    at_qtls: Vec<[f64; 2]>,
    /// The Bayes factors if they are at their leads. A lead that blends several QTLs leaves less.
    at_leads: Vec<f64>,
    /// If the exposure is not causal, the chance that they are at its QTLs all the same.
    chance_at_qtls: f64,
}

impl WeakEffects {
    pub fn new(
        gene: &MeasuredGene,
        pair: &Pair,
        claim: &Claim,
        claimed: &[&Signal],
        context: Context,
    ) -> Self {
        let factor = |one: &LeftOver| context.bayes_factor(one);
        let at_qtl = |one: &LeftOver| [gene.sites[one.site as usize].share(), factor(one)];
        let mut weak = WeakEffects {
            at_qtls: claim.left_over.iter().map(at_qtl).collect(),
            at_leads: Vec::new(),
            chance_at_qtls: 1.0,
        };
        if !claimed.is_empty() {
            let each = |weight: &dyn Fn(&Signal) -> f64| {
                claimed.iter().map(|one| weight(one)).product::<f64>()
            };
            let at_qtls =
                claim.likelihood * each(&|one| context.other_route() * context.size(one, EQTL));
            weak.chance_at_qtls =
                at_qtls / (at_qtls + each(&|one| context.unexplained(one))).max(1e-300);
            weak.at_leads = pair.claims[0].left_over.iter().map(factor).collect();
        }
        weak
    }

    /// The Bayes factor that other routes have from them.
    pub fn by_other_routes(&self, context: Context) -> f64 {
        let by_another = |factor: f64| 1.0 + context.other_route() * (factor - 1.0);
        let at_qtls: f64 = self.at_qtls.iter().map(|one| by_another(one[1])).product();
        let at_leads: f64 = self.at_leads.iter().map(|&one| by_another(one)).product();
        self.chance_at_qtls * at_qtls + (1.0 - self.chance_at_qtls) * at_leads
    }

    /// A gene that acts through one of its QTLs, out of proportion, is likely to have effects at the
    /// others. This is what it gains from seeing their sizes, beyond knowing that they are no signals.
    pub fn for_hidden_route(&self, context: Context) -> f64 {
        let each = self.at_qtls.iter().map(|&[share, factor]| {
            let own = context.priors.qtl * share;
            let chance = own + (1.0 - own) * context.other_route();
            (1.0 + chance * (factor - 1.0)) / context.silent_qtl(own)
        });
        (each.product::<f64>() / self.by_other_routes(context)).min(1e100)
    }
}
