"""Whether a fit without a penalty exists and is unique."""
