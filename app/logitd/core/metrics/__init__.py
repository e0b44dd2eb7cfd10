"""A model's quality on labelled rows."""
