"""Buildings: reading them, and finding their ground, open air, walls and edges."""
