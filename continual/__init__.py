"""Learning from the sites' checked fields, without forgetting the sites learnt before."""
