"""Train, score and compare 3D object detectors on indoor point clouds."""

__version__ = "0.3.0.dev0"
