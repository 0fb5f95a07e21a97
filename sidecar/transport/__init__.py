"""Connections to the app, and whose fault it is when one fails."""
