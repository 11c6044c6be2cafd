"""An executor runs jobs: on this machine, in containers, or on the workers of a Dask cluster."""
