"""Importing and exporting labelled sets."""
