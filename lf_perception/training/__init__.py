"""Training, and export to model folders. Never loaded on a robot."""
