"""Measures a bundle against labels, and times it."""
