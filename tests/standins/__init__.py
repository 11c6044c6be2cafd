"""Stand-ins for what no package registry has. They show wiring only; none is a vendor's code."""
