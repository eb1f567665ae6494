"""Images: encodings, files, mosaics and pictures for people."""
