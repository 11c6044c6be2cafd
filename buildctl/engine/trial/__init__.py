"""A trial configures a project, to see what it says about itself and what it asks for."""
