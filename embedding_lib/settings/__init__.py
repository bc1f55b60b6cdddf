"""The settings: their defaults, changes to them, and those that earlier versions stored."""
