"""Calibrating a rig from a board, and exchanging calibrations with other tools."""
