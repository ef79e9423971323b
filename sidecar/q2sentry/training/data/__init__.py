"""Which recordings there are, who played in them, and what was read from them."""
