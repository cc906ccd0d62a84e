"""The `Detector` interface, the blocks that methods share, and one folder for each method."""
