"""Data in and out: labelled sets and patient lists."""
