"""Faster R-CNN for point clouds, built on tangent convolutions."""
