"""The Stanford Large-Scale 3D Indoor Spaces dataset (Armeni et al. 2016)."""
