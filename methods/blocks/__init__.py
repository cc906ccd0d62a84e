"""Layers and losses that methods share."""
