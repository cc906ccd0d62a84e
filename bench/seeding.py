"""Random draws that depend on what they are for, never on what was drawn before."""

import hashlib


def derived_seed(*purpose: int | str) -> int:
    return int.from_bytes(hashlib.sha256(repr(purpose).encode()).digest()[:7], "big")
