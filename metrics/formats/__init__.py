"""Files of boxes and masks."""
