"""MR-link's models of one gene."""
