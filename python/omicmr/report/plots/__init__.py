"""Each plot, as a function from a result to a chart."""
