"""Append-only tables, snapshots, locks and start-up checks."""
