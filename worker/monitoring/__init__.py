"""Tells an operator whether the system is well."""
