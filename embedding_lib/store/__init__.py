"""Locations, the workspace, locks, manifests, stored tables and published files."""
