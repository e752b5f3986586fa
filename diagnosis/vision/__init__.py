"""Pixels to cells. Imports neither Django nor torch, so a notebook or the web process can use it."""
