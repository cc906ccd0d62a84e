"""The base colour at each vertex of a glTF primitive, as sRGB."""

import io
from collections.abc import Callable
from functools import lru_cache
from math import prod

import numpy as np

from bench.datasets.formats.colors import any_colors, linear_to_srgb, srgb_to_linear, unit_colors
from bench.datasets.formats.gltf_file import GltfFile
from bench.datasets.formats.gltf_schema import Material, Primitive, Sampler, TextureInfo

_SRGB_WRITERS = "trimesh", "open3d", "assimp"
"""These store a scan's sRGB colours unchanged, where glTF asks for linear ones."""
_BRIGHTEST = 16
_CLAMP_TO_EDGE, _MIRRORED_REPEAT = 33071, 33648

Attributes = Callable[[str], np.ndarray]
"""Gives a primitive's values of an attribute, by its name."""


class BaseColors:
    def __init__(self, file: GltfFile) -> None:
        self._file = file
        generator = str(file.document.asset.get("generator")).lower()
        self._is_linear = not any(name in generator for name in _SRGB_WRITERS)
        # A scan may have dozens of large textures, and neighbouring primitives share one.
        self._pixels = lru_cache(2)(self._read_pixels)
        self.notes: list[str] = []

    def of(self, primitive: Primitive, attributes: Attributes, count: int) -> np.ndarray | None:
        """The product of vertex colour, texture and factor, of those that the primitive has."""
        materials = self._file.document.materials
        material = Material() if primitive.material is None else materials[primitive.material]
        base = material.extensions.specular_glossiness or material.pbr_metallic_roughness
        layers = []
        if "COLOR_0" in primitive.attributes:
            layers.append(_vertex_colors(attributes("COLOR_0")[:, :3]))
        if base.texture and (name := f"TEXCOORD_{base.texture.tex_coord}") in primitive.attributes:
            texels = self._texels(base.texture, attributes(name))
            if texels is not None:
                layers.append(srgb_to_linear(texels) if self._is_linear else texels)
        if base.factor:
            layers.append(np.tile(np.clip(base.factor[:3], 0, 1), (count, 1)))
        if not layers:
            return None
        # trimesh puts a factor of grey beside a texture, without meaning to darken it.
        colors = linear_to_srgb(np.asarray(prod(layers))) if self._is_linear else layers[0]
        return colors.astype(np.float32)

    def _texels(self, info: TextureInfo, uv: np.ndarray) -> np.ndarray | None:
        if (pixels := self._pixels(info.index)) is None:
            return None
        document, transform = self._file.document, info.extensions.transform
        cos, sin = np.cos(transform.rotation), np.sin(transform.rotation)
        u, v = ((uv * transform.scale) @ [[cos, -sin], [sin, cos]] + transform.offset).T
        index = document.textures[info.index].sampler
        sampler = Sampler() if index is None else document.samplers[index]
        height, width = pixels.shape[:2]
        rows, columns = _wrapped(v, height, sampler.wrap_t), _wrapped(u, width, sampler.wrap_s)
        return unit_colors(pixels[rows, columns])

    def _read_pixels(self, index: int) -> np.ndarray | None:
        """A texture that cannot be read costs only its colour."""
        from PIL import Image

        texture = self._file.document.textures[index]
        sources = [texture.source, *(each.source for each in texture.extensions.values())]
        if (source := next((each for each in sources if each is not None), None)) is None:
            return None
        image = self._file.document.images[source]
        try:
            if image.buffer_view is None:
                content = self._file.resource(image.uri or "")
            else:
                content = bytes(self._file.view(image.buffer_view))
            return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
        except ValueError as error:
            self.notes.append(f"a texture was left out: {error}")
        except OSError, SyntaxError, Image.DecompressionBombError:
            self.notes.append("a texture was left out: it is damaged, too large, or KTX2")
        return None


def _vertex_colors(values: np.ndarray) -> np.ndarray:
    """Baked light takes floats somewhat above 1, while careless writers go up to 255."""
    is_light = values.dtype.kind == "f" and not (values > _BRIGHTEST).any()
    return any_colors(values.clip(0, 1) if is_light else values)


def _wrapped(coordinates: np.ndarray, size: int, mode: int) -> np.ndarray:
    """The index of the texel at each coordinate. Exactly 1 is the far edge, not the next repeat."""
    coordinates = np.nan_to_num(coordinates, posinf=0, neginf=0)
    if mode == _MIRRORED_REPEAT:
        coordinates = 1 - np.abs(coordinates % 2 - 1)
    elif mode != _CLAMP_TO_EDGE:
        coordinates = np.where(coordinates == 1, 1, coordinates % 1)
    return (coordinates * size).clip(0, size - 1).astype(np.int64)
