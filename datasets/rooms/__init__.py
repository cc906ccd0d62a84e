"""The room generator: `furniture` builds objects, `layout` places them, `scanning` sees them."""
