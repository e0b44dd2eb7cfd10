"""Where the rows of data start and end, and what names their columns."""
