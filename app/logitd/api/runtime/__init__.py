"""What runs in a worker: its server, the loaded versions, and its helper for large requests."""
