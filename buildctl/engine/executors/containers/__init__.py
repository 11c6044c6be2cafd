"""This package runs each job in a container of its own, with Docker or Podman."""
