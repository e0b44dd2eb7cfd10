"""Arrays in, arrays out: losses, penalties, solvers, statistics and metrics, in NumPy alone."""
