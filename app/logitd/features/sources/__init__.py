"""Where a model's inputs come from: one reader, fed by Python's values or by a file's cells."""
