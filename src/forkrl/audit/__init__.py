"""Whether a reward pays for changes that make a response no better."""
