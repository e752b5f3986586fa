"""Pixels to cells. Imports neither Django nor torch, so any process or notebook can use it."""
