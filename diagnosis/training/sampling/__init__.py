"""Draws augmented batches for the detectors and the classifier."""
