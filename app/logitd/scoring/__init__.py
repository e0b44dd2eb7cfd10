"""A file's rows, given back with a model's predictions, in bounded memory."""
