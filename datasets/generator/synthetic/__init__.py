"""Lived-in rooms with ScanNet's 18 classes, and a simulated hand-held scan of them."""
