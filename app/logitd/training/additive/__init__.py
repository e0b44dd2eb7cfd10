"""`expand=auto`: an additive model of curves and pairs, in which each has a strength of its own."""
