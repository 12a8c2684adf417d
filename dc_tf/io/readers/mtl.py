"""The material files of OBJ."""

import functools
import re
from pathlib import Path

from dc_tf.geometry.materials import CLAMP, Material, Texture, roughness_of
from dc_tf.io import credits
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.maps import make_material, placement
from dc_tf.io.readers.source import NOT_FOUND, Source
from dc_tf.io.readers.text import decoded, without_remark

_MAPS = {
    "map_kd": "colour",
    "map_d": "opacity",
    "map_ke": "emissive",
    "map_pr": "roughness",
    "map_pm": "metallic",
    "norm": "normal",
    "map_kn": "normal",
    "map_bump": "bump",
    "bump": "bump",
}
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d{1,2})?"
_OPTION = re.compile(rf"-(imfchan|type)\s+(\w+)\s+|-([a-z]+)\s+((?:(?:on|off|{_NUMBER})\s+){{1,3}})", re.I)
_BETWEEN_FILES = re.compile(r'(?i)(?:(?<=\.mtl)|(?<=\.mtl"))\s+')  # Names may have spaces.
_UNNAMED = ("", "none", "(null)", "default", "initialshadinggroup")  # What exporters call no material.

_Statements = dict[str, str]  # What follows each lower-case keyword of a material.


class Library:
    """The materials in the files that an OBJ's `mtllib` lines name. Only those in use are built."""

    def __init__(self, source: Source, lines: list[str], is_needed: bool) -> None:
        self._source = source
        self._entries: dict[str, tuple[_Statements, Path]] = {}
        names = dict.fromkeys(name for line in lines for name in _BETWEEN_FILES.split(without_remark(line)))
        check_limit(len(names), "pieces")
        found = {name: source.find(name) for name in names if name}
        if is_needed and not any(found.values()) and (own := source.find(f"{source.path.stem}.mtl")):
            found = {own.name: own}  # The two files were renamed together.
        source.missing |= {name: NOT_FOUND for name, path in found.items() if path is None}
        for path in dict.fromkeys(filter(None, found.values())):
            self._read(path)
        self._has_files = bool(found) and all(found.values())
        self._alike = {_loosely(name): name for name in self._entries}
        self._build = functools.cache(self._built)

    def material(self, name: str, is_mapped: bool) -> Material | None:
        """`is_mapped` says whether the faces have texture coordinates."""
        known = name if name in self._entries else self._alike.get(_loosely(name))
        if known is None:
            if self._has_files and _loosely(name) not in _UNNAMED:
                self._source.missing[name] = "no material file defines"
            return None
        return self._build(known, is_mapped and not _MAPS.keys().isdisjoint(self._entries[known][0]))

    def _read(self, path: Path) -> None:
        current: _Statements = {}
        comments = []
        for line in decoded(self._source.read(path)).splitlines():
            keyword, rest = [*line.split(maxsplit=1), "", ""][:2]
            if keyword.lower() == "newmtl":
                self._entries[rest.strip()] = (current := {}), path.parent
                check_limit(len(self._entries), "pieces")
            elif keyword.startswith("#"):
                comments.append(line.strip("# \t"))
            else:
                current[keyword.lower()] = rest.strip()[:5000]
        if not any(self._source.credits):
            self._source.credits += credits.in_comments(comments[:100])

    def _built(self, name: str, is_mapped: bool) -> Material:
        statements, folder = self._entries[name]

        def values(keyword: str, *default: float) -> list[float]:
            words = statements.get(keyword, "").split("#")[0].split()
            given = [_number(word) for word in words if re.fullmatch(_NUMBER, word.rstrip(","))]
            return (given * 3 or list(default))[: len(default)]

        (clear,) = values("tr", 0)
        maps = {
            kind: self._texture(without_remark(statements[keyword]), folder)
            for keyword, kind in _MAPS.items()
            if is_mapped and statements.get(keyword)
        }
        return make_material(
            without_remark(name),
            values("kd", 1, 1, 1),
            values("d", 1 - clear if clear < 1 else 1)[0],  # Some exporters write `Tr 1` for opaque.
            values("pr", roughness_of(*values("ns", 1)))[0],
            values("pm", 0)[0],
            values("ke", 0, 0, 0),
            maps,
            self._source,
        )

    def _texture(self, statement: str, folder: Path) -> Texture | None:
        options, at = {}, 0
        while option := _OPTION.match(statement, at):
            options[(option[1] or option[3]).lower()], at = (
                (option[2] or option[4]).lower().split(),
                option.end(),
            )
        picture = self._source.picture(statement[at:], folder)
        if picture is None:
            return None
        numbers = {
            key: [_number(w) for w in words if re.fullmatch(_NUMBER, w)] for key, words in options.items()
        }
        scale, offset = [*numbers.get("s", ()), 1, 1][:2], [*numbers.get("o", ()), 0, 0][:2]
        sampler = {"wrapS": CLAMP, "wrapT": CLAMP} if options.get("clamp") == ["on"] else {}
        amount = {"scale": numbers["bm"][0]} if numbers.get("bm") else {}
        return Texture(picture, transform=placement(scale, offset), sampler=sampler, amount=amount)


def _number(word: str) -> float:
    return min(max(float(word.rstrip(",").replace(",", ".")), -1e9), 1e9)


def _loosely(name: str) -> str:
    """A material's name, as far as an OBJ and its MTL file may be expected to agree on it."""
    return "_".join(without_remark(name).strip('"').casefold().split())
