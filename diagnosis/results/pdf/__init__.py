"""A result as a PDF."""
