"""A model, a photograph and a rough pose to the exact pose and its score."""
