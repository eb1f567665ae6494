"""Procedural scenes, and a ray tracer for them that Numba compiles for the CPU and for CUDA."""
