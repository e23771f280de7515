"""The one harmonisation: `check_file` judges a file once, and `align` flips any part of it to a target's alleles."""

from omicmr.harmonisation.alignment import Alignment, align
from omicmr.harmonisation.file_checks import check_file
from omicmr.harmonisation.matching import Target
from omicmr.harmonisation.rules import AlignmentRules

__all__ = ["Alignment", "AlignmentRules", "Target", "align", "check_file"]
