"""Teaching by example, training, evaluation and PointNet, which share datasets and head files."""
