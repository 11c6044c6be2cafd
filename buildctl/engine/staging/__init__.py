"""Staging makes, from a finished build, a folder with all that the device needs."""
