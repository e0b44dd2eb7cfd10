"""Other servers' wire formats, translated to and from the one prediction path."""
