"""Explanations of the classifier's calls, and the model study."""
