"""The parts of glTF 2.0's JSON that place and colour geometry, under the specification's names."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

type Count = Annotated[int, Meta(ge=0)]
type Vector = tuple[float, float, float]
type Color = Annotated[tuple[float, ...], Meta(min_length=3, max_length=4)]

POINTS, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = 0, 4, 5, 6
COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
type ComponentType = Literal[5120, 5121, 5122, 5123, 5125, 5126]


class _Object(Struct, rename="camel", frozen=True):
    pass


class Buffer(_Object, frozen=True):
    uri: str | None = None


class BufferView(_Object, frozen=True):
    buffer: Count
    byte_length: Count
    byte_offset: Count = 0
    byte_stride: Count = 0


class SparsePart(_Object, frozen=True):
    buffer_view: Count
    byte_offset: Count = 0
    component_type: ComponentType = 5125


class Sparse(_Object, frozen=True):
    count: Count
    indices: SparsePart
    values: SparsePart


class Accessor(_Object, frozen=True):
    component_type: ComponentType
    count: Count
    type: str
    buffer_view: Count | None = None
    byte_offset: Count = 0
    normalized: bool = False
    sparse: Sparse | None = None


class Image(_Object, frozen=True):
    uri: str | None = None
    buffer_view: Count | None = None


class Source(_Object, frozen=True):
    source: Count | None = None


class Texture(_Object, frozen=True):
    source: Count | None = None
    sampler: Count | None = None
    extensions: dict[str, Source] = {}


class Sampler(_Object, frozen=True):
    wrap_s: int = 10497
    wrap_t: int = 10497


class TextureTransform(_Object, frozen=True):
    offset: tuple[float, float] = (0, 0)
    rotation: float = 0
    scale: tuple[float, float] = (1, 1)


class TextureInfoExtensions(_Object, frozen=True):
    transform: TextureTransform = field(default=TextureTransform(), name="KHR_texture_transform")


class TextureInfo(_Object, frozen=True):
    index: Count
    tex_coord: Count = 0
    extensions: TextureInfoExtensions = TextureInfoExtensions()


class MetallicRoughness(_Object, frozen=True):
    factor: Color | None = field(default=None, name="baseColorFactor")
    texture: TextureInfo | None = field(default=None, name="baseColorTexture")


class SpecularGlossiness(_Object, frozen=True):
    factor: Color | None = field(default=None, name="diffuseFactor")
    texture: TextureInfo | None = field(default=None, name="diffuseTexture")


class MaterialExtensions(_Object, frozen=True):
    specular_glossiness: SpecularGlossiness | None = field(
        default=None, name="KHR_materials_pbrSpecularGlossiness"
    )


class Material(_Object, frozen=True):
    pbr_metallic_roughness: MetallicRoughness = MetallicRoughness()
    extensions: MaterialExtensions = MaterialExtensions()


class Draco(_Object, frozen=True):
    buffer_view: Count
    attributes: dict[str, Count]


class PrimitiveExtensions(_Object, frozen=True):
    draco: Draco | None = field(default=None, name="KHR_draco_mesh_compression")


class Primitive(_Object, frozen=True):
    attributes: dict[str, Count]
    indices: Count | None = None
    material: Count | None = None
    mode: Annotated[int, Meta(ge=0, le=6)] = TRIANGLES
    extensions: PrimitiveExtensions = PrimitiveExtensions()


class Mesh(_Object, frozen=True):
    primitives: list[Primitive]


class Node(_Object, frozen=True):
    children: list[Count] = []
    mesh: Count | None = None
    matrix: Annotated[list[float], Meta(min_length=16, max_length=16)] | None = None
    translation: Vector = (0, 0, 0)
    rotation: tuple[float, float, float, float] = (0, 0, 0, 1)
    scale: Vector = (1, 1, 1)


class Scene(_Object, frozen=True):
    nodes: list[Count] = []


class Document(_Object, frozen=True):
    asset: dict[str, Any]
    extensions_used: list[str] = []
    extensions_required: list[str] = []
    scene: Count = 0
    scenes: list[Scene] = []
    nodes: list[Node] = []
    meshes: list[Mesh] = []
    accessors: list[Accessor] = []
    buffer_views: list[BufferView] = []
    buffers: list[Buffer] = []
    materials: list[Material] = []
    textures: list[Texture] = []
    samplers: list[Sampler] = []
    images: list[Image] = []
