"""The running service: its server, and each worker's state, cache of versions and prediction helper."""
