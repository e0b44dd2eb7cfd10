"""The fitted thing: columns to terms, theta, the decision rule, and the file that holds them."""
