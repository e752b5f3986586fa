"""Training for thick films, on the same networks, losses and loop as for thin ones."""
