"""This package runs each job as a task on a Dask cluster."""
