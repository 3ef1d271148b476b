"""Pictures, reports and exports. Only `render`, `viewer` and `exports` need PyVista."""
