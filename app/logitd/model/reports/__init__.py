"""What users are shown of a stored model."""
