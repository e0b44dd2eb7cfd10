"""HTTP itself: access, bodies, uploads and errors."""
