"""Newton's method and gradient descent."""
