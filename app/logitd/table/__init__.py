"""Files in, named and typed columns out. Knows nothing of models.

Nothing is imported here, so that serving can use `values` without loading polars.
"""
