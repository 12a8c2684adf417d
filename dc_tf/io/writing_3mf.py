"""3MF for printing: one object in millimetres, whose parts a slicer can give a filament each."""

import io
import zipfile
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from dc_tf.geometry.colours import to_srgb_rgba
from dc_tf.geometry.patches import Parts, Patch, all_patches, credits_of, join
from dc_tf.io import credits
from dc_tf.io.readers.polygons import by_corner
from dc_tf.io.writing_obj import lines_of

_XML = '<?xml version="1.0" encoding="UTF-8"?>\n'
_PACKAGE, _SCHEMAS = (
    "http://schemas.openxmlformats.org/package/2006",
    "http://schemas.microsoft.com/3dmanufacturing",
)
_MODEL = "3D/3dmodel.model"
_TYPES = (
    f'<Types xmlns="{_PACKAGE}/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="model" ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/>'
    "</Types>"
)
_RELATIONS = (
    f'<Relationships xmlns="{_PACKAGE}/relationships">'
    f'<Relationship Id="model" Target="/{_MODEL}" Type="{_SCHEMAS}/2013/01/3dmodel"/></Relationships>'
)


def three_mf_bytes(parts: Parts, origin: np.ndarray) -> bytes:
    """Vertices are stored relative to `origin` [3]. Each material has its mean colour."""
    patches = all_patches(parts)
    text = [f'<model unit="millimeter" xmlns="{_SCHEMAS}/core/2015/02">\n']
    text.append('<metadata name="Application">dc_tf</metadata>\n')
    if lines := credits.tidy(credits_of(patches)):
        text.append('<metadata name="Copyright">{}</metadata>\n'.format(escape("\n".join(lines))))
    alike: dict[object, list[Patch]] = {}
    for patch in patches:
        alike.setdefault(patch.material or patch, []).append(patch)
    tags = {key: _base(some) for key, some in alike.items()}
    looks = [tags[patch.material or patch] for patch in patches]
    bases = {look: index for index, look in enumerate(dict.fromkeys(looks))}
    text += ['<resources>\n<basematerials id="1">\n', *bases, "</basematerials>\n"]
    indices, components = (bases[look] for look in looks), []
    for number, (name, own) in enumerate(parts.items(), start=2):
        if mesh := _mesh(list(own), [next(indices) for _ in own], origin):
            text.append(f'<object id="{number}" type="model" name={_quoted(name)} {mesh}</object>\n')
            components.append(f'<component objectid="{number}"/>')
    whole = len(parts) + 2
    text.append(
        f'<object id="{whole}" type="model"><components>{"".join(components)}</components></object>\n'
    )
    place = "1 0 0 0 1 0 0 0 1 {} {} {}".format(*(origin + 0.0).tolist())
    text.append(f'</resources>\n<build><item objectid="{whole}" transform="{place}"/></build>\n</model>\n')

    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, xml in {
            "[Content_Types].xml": _TYPES,
            "_rels/.rels": _RELATIONS,
            _MODEL: "".join(text),
        }.items():
            archive.writestr(zipfile.ZipInfo(name), _XML + xml, zipfile.ZIP_DEFLATED, 1)  # With no date.
    return stream.getvalue()


def _base(patches: list[Patch]) -> str:
    mean = np.concatenate([patch.shown_colours() for patch in patches]).mean(axis=0, keepdims=True)
    colour, material = to_srgb_rgba(mean).tobytes().hex().upper(), patches[0].material
    name = _quoted(material.name if material else "plain")
    return f'<base name={name} displaycolor="#{colour}"/>\n'


def _mesh(patches: list[Patch], bases: list[int], origin: np.ndarray) -> str:
    """The rest of an object's tag, and its mesh. To a slicer, it is closed only if faces share vertices."""
    vertices, faces = join(patches)
    vertices, sites = by_corner((vertices - origin).astype(np.float32) + np.float32(0))  # With no -0.
    sizes = [0 if patch.faces is None else len(patch.faces) for patch in patches]
    rows = np.c_[sites[faces], np.repeat(bases, sizes)]
    rows = rows[(rows[:, :3] != rows[:, [1, 2, 0]]).all(axis=1)]  # The format forbids a repeated corner.
    if not len(rows):
        return ""
    points = lines_of('<vertex x="%.9g" y="%.9g" z="%.9g"/>', vertices)
    if len(set(bases)) == 1:
        triangles = lines_of('<triangle v1="%d" v2="%d" v3="%d"/>', rows[:, :3])
    else:
        triangles = lines_of('<triangle v1="%d" v2="%d" v3="%d" pid="1" p1="%d"/>', rows)
    mesh = f"<vertices>\n{points}</vertices>\n<triangles>\n{triangles}</triangles>\n"
    return f'pid="1" pindex="{bases[0]}"><mesh>\n{mesh}</mesh>'


def _quoted(name: str) -> str:
    return quoteattr("".join(credits.tidy([name])) or "_")
