"""Thin and thick films: labels, counting, and what a count means. Imports no Django."""
