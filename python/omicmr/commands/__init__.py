"""One function for each command, in a file of its name."""
