"""Each command's fits and tables."""
