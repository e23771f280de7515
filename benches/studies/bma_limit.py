"""`bma` at its limit of exposures, with the defaults of each model."""

import resource
import sys
import time

import omicmr
from omicmr.methods.bma.settings import MAX_EXPOSURES
from omicmr.simulation.metabolites import OUTCOME, metabolite_panel

VARIANTS = 300

if __name__ == "__main__":
    panel = metabolite_panel(VARIANTS, MAX_EXPOSURES)
    for model in sys.argv[1:] or ("robust", "published"):
        start = time.process_time()
        result = omicmr.bma(panel.wide, outcome=OUTCOME, model=model, threads=1)
        leaders = result.exposures[:3].merge(panel.truth, on="exposure")
        print(
            f"{model}: {time.process_time() - start:.0f} CPU s, "
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:,.0f} MB at the peak so far; "
            f"{leaders.causal.sum()} of the 3 leaders are causal; converged: {result.outcomes.converged[0]}",
            flush=True,
        )
