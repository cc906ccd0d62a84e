"""Simple rooms: `layout` places the furniture, and `scanning`, `frames` and `objects` see it."""
