"""SUN RGB-D (Song et al. 2015)."""
