"""Readers of point clouds, arrays and labels as they come in files."""
