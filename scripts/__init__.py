"""The command line, the report, and the entry for `blender --background`."""
