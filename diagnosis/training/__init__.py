"""Data sets, augmentation and the one training loop. Imports no Django."""
