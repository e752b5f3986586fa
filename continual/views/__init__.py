"""The pages under Learning."""
