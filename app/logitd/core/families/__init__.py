"""How scores become probabilities, and the losses that fit them."""
