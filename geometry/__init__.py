"""Scenes, boxes and the operators on them. Metres, z up, colour from 0 to 1."""
