"""What a study needs beyond the plain fit: chosen terms, trials, tests and marginal effects."""
