"""The disparity network of camera arrays."""
