"""Logistic regression as a service."""
