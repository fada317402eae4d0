"""A user's own shader: its interface, its arguments, and the copies that they need."""
