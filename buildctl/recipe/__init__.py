"""This package defines the YAML formats, reads them, and resolves a recipe for one build.

A file passes through `reading` (YAML to plain data), `decoding` (plain data to the model),
`resolving` (conditions, options and look-ups) and `constraints` (what types alone cannot say).
"""
