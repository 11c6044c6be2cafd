"""Every other layer builds on these: errors, progress, digests, archives, HTTP and processes."""
