"""Analysing fields on the worker: jobs, claims, bundles in use, flags and crops."""
