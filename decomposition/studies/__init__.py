"""Tests of eigenspaces: the evidence for a report, and several side by side."""
