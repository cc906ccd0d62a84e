"""Generated rooms: the solids, furniture and ray casting that `demo` and `synthetic` share."""
