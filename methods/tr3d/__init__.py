"""TR3D (Rukhovich et al. 2023): a fully convolutional detector on sparse voxels."""
