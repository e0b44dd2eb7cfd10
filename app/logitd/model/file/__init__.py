"""The model file: writing it, opening it, and checking it."""
