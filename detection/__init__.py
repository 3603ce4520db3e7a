"""Whole photographs and videos to poses."""
