"""Measuring a model or a policy on a dataset: the frame, and the catalogue of metrics."""
