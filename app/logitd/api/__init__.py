"""HTTP: the app factory, thin routes, schemas and errors."""
