"""Importing patient lists."""
