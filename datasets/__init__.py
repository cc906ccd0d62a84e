"""Datasets as they are downloaded, their cache, augmentation and the room generator."""
