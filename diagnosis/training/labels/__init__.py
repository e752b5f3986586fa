"""Readers of labelled fields, shared by training, evaluation and import."""
