"""Device and pinned memory: its owners, its export, and copies of it."""
