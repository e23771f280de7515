"""Where each public name lives. It imports nothing, so that `omicmr --help` starts at once."""

# Command: its module and the line that `omicmr --help` shows.
COMMANDS = {
    "demo": ("commands.demo", "Simulate data, run both methods and show the truth beside them."),
    "bma": ("commands.bma", "Which of many correlated exposures cause the outcome? (MR-BMA)"),
    "link": ("commands.link", "Which genes cause an outcome measured in a cohort? (MR-link)"),
    "cis": ("commands.cis", "Which genes cause an outcome known by its summary statistics?"),
    "mr": ("commands.mr", "IVW, Egger, median, mode, PRESSO and multivariable estimates."),
    "coloc": ("commands.coloc", "Do two traits share a causal variant?"),
    "finemap": ("commands.finemap", "Which variants of a region are causal?"),
    "cojo": ("commands.cojo", "Select instruments by conditional and joint analysis."),
    "clump": ("commands.clump", "Select instruments by LD clumping."),
    "harmonise": ("commands.harmonise", "Align exposures and an outcome into one wide table."),
    "convert": ("commands.convert", "Rewrite summary statistics of any layout as the long table."),
    "assoc": ("commands.assoc", "Make cis summary statistics from genotypes and expression."),
    "calibrate": ("commands.calibrate", "Calibrate the raw p-values of the MR-link ridge."),
    "simulate": ("commands.simulate", "Write simulated data with its truth."),
    "evaluate": ("commands.evaluate", "Measure the error rates and power of the methods by simulation."),
}

MODULE_OF = {
    **{name: module for name, (module, _) in COMMANDS.items()},
    "Genotypes": "ld.genotypes",
    "InputError": "base.errors",
    "Result": "result",
    "load": "result",
    "__version__": "_core",
}
