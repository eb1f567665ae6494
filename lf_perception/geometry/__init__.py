"""Rigs, rectification, sweep planning and point clouds."""
