"""Other servers' protocols: their routes, and their formats as adapters to the one prediction path."""
