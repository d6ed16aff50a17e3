"""Analyses take a study, and return rows of the results table."""
