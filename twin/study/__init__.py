"""Whole jobs, from settings to saved results: run, validate, calibrate, inspect and sweep."""
