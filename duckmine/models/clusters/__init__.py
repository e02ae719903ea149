"""Segmentation: k-means, hierarchies and Kohonen maps."""
