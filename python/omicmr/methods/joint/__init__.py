"""The joint model of a locus: its genes, their hidden mediators and direct effects, fitted together."""

from omicmr.methods.joint.model import JointFit, joint_model
from omicmr.methods.joint.settings import SCALES, JointPriors, JointSettings

__all__ = ["SCALES", "JointFit", "JointPriors", "JointSettings", "joint_model"]
