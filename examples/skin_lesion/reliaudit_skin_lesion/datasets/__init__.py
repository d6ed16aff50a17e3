"""Readers of the four datasets, each giving the same columns, classes and attributes."""
