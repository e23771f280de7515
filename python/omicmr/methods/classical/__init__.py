"""Estimators that take instruments' summary statistics, such as IVW and Egger."""
