"""Checking readers against signed results: cross-checks, second readings and practice."""
