"""SDNE."""
