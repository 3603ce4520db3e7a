"""The poses CSV, for `export`."""

from ...scenes.pose_table import PoseTable, write_pose_table

__all__ = ["PoseTable", "write_pose_table"]
