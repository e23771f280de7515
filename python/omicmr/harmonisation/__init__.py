"""The one harmonisation: `check_file` judges a file once, and `align` turns any part of it to a target's alleles."""

from omicmr.harmonisation.alignment import Alignment, align
from omicmr.harmonisation.file_checks import check_file
from omicmr.harmonisation.files import align_sumstats
from omicmr.harmonisation.matching import Target
from omicmr.harmonisation.rules import AlignmentRules

__all__ = ["Alignment", "AlignmentRules", "Target", "align", "align_sumstats", "check_file"]
