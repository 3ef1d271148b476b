"""Comparing channels, and fitting models to ray tracing and to measurements."""
