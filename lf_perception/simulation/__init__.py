"""Ray-traced scenes with exact depth, for training, tests and the demo."""
