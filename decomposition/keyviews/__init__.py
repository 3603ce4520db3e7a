"""The training views that refinement blends: how they are described, turned and charted."""
