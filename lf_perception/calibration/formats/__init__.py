"""Readers of other tools' calibration files, one module for each family of formats."""
