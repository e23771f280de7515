"""Summary statistics, checked once and indexed by trait and position."""
