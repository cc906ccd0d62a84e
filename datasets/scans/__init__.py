"""Scan files as users bring them."""
