"""What a column of cells amounts to: its kind, its notation, and its numbers, dates or levels."""
