"""Rows that live elsewhere: under the data root, spilled to disk, or on Dask workers."""
