"""Integrity checks on images: stamp skew, stale frames, and geometry or optics that the images contradict."""
