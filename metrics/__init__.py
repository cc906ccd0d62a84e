"""The official detection metrics, and the files that they are computed from."""
