"""What a finished run holds. The store writes it, and reports read it."""
