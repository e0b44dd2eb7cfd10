"""What every layer may use: errors, limits, settings, and the machine and services around the process."""
