"""`expand=bins`: from plain features to the bins of a scorecard, and from its fit to points."""
