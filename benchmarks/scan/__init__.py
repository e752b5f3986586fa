"""Scanning, measured on composed videos. No real microscope is involved."""
