"""Settings resolved against a scene: the candidates and the users."""
