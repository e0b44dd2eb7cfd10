"""What one value means, in a file and in JSON alike. Standard library only, so that serving needs no polars."""
