"""This package builds the conan packages that a step needs."""
