"""A result as a one-page PDF."""
