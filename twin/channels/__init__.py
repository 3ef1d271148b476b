"""Channels: from pairs of points to mean power gains."""
