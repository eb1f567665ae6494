"""Frames in, depth and light field out. Shared by the nodes, the command line and Python."""
