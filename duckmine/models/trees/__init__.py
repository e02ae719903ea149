"""Decision trees, forests and boosting, on one grower."""
