"""A worker's helper processes, and the temporary folders that they share."""
