"""The recipe: choose columns, split, learn the encoding, rebalance, cross-validate, fit, evaluate."""
