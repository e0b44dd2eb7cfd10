"""Rows as blocks, sums over them, the design matrix that is never built, and samples."""
