"""Model folders, and the backends that run their graphs."""
