"""Which camera to build: studies of its parameters, and a design for a given demand."""
