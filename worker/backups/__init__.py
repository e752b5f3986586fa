"""Backing up, restoring, verifying and moving all that is stored."""
