"""Starts Smearlab, its servers and a browser, for benchmarks and tests alike."""
