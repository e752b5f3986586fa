"""How well, and how quickly, a sampled review gives a slide's density."""
