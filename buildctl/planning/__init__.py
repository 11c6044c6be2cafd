"""Planning turns a call into steps with every input pinned. It builds nothing."""
