"""Reads labelled data and prepares it for training."""
