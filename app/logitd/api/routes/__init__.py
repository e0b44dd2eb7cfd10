"""One module per group of routes. A handler reads its input, makes a call or two, and answers."""
