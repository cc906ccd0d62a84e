"""The frame of a tangent plane, from the covariance of the points around it."""

from math import sqrt

from bench.geometry.dispatch import formula, where

Vector = tuple[float, float, float]


@formula
def _pick(condition: bool, a: Vector, b: Vector) -> Vector:
    return where(condition, a[0], b[0]), where(condition, a[1], b[1]), where(condition, a[2], b[2])


@formula
def _mix(p: float, a: Vector, q: float, b: Vector) -> Vector:
    return p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2]


@formula
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@formula
def principal_frame(
    aa: float, bb: float, cc: float, ab: float, bc: float, ca: float
) -> tuple[Vector, Vector]:
    """The unit eigenvectors of a covariance's smallest and largest eigenvalue, of either sign.

    Jacobi rotations keep the frame orthonormal whatever the matrix, so flat, collinear and
    isolated neighbourhoods need no special case.
    """
    zero = aa * 0
    a, b, c = (zero + 1, zero, zero), (zero, zero + 1, zero), (zero, zero, zero + 1)
    for _ in range(12):
        gap = bb - aa
        root = sqrt(gap * gap + 4 * ab * ab) + 1e-18
        tangent = 2 * ab / (gap + where(gap < 0, -root, root))
        cosine = 1 / sqrt(1 + tangent * tangent)
        sine = tangent * cosine
        # Turn a and b until ab is zero, then rename (b, c, a) to (a, b, c) for the next pair.
        aa, bb, cc = bb + tangent * ab, cc, aa - tangent * ab
        ab, bc, ca = cosine * bc + sine * ca, cosine * ca - sine * bc, zero
        a, b, c = _mix(sine, a, cosine, b), c, _mix(cosine, a, -sine, b)
    smallest = _pick(cc <= min(aa, bb), c, _pick(bb <= aa, b, a))
    largest = _pick(cc > max(aa, bb), c, _pick(bb > aa, b, a))
    return smallest, largest


@formula
def upright_frame(normal: Vector) -> tuple[Vector, Vector]:
    """The normal with a fixed sign, and a first tangent that depends on the normal alone.

    That tangent is horizontal on a steep surface, whose second tangent then points up, and
    follows x on a level one.
    """
    x, y, z = normal
    level = abs(z) > 0.7
    # No wall of an aligned room, and no diagonal one, lies where the sign flips.
    flip = where(level, z, x + 0.4 * y) < 0
    x, y, z = _pick(flip, (-x, -y, -z), normal)
    u, v, w = _pick(level, (z, z * 0, -x), (-y, x, z * 0))
    length = sqrt(u * u + v * v + w * w)
    return (x, y, z), (u / length, v / length, w / length)
