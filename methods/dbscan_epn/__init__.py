"""The cascade of PointNet++ segmentation, DBSCAN and Edge-Aware PointNet."""
