"""The engine carries out a plan. `lifecycle.py` is the place to start reading."""
