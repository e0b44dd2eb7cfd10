"""What Python programs use: a client of the service, and a saved model in their own process."""
