"""Logs and counts. Requests only append to a list; the work is done in batches, many times a second."""
