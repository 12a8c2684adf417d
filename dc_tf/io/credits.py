"""Credits: a line of text for each work that a shape comes from, with its author and licence."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

_PREFIX = "Credit: "  # Of the comments that we write.
_NOTICE = re.compile(
    r"(?i)\b(?:authors?|artist|designer)\s*[:=]|\b(?:created|modell?ed|designed) by\b|copyright|\(c\)|©"
    r"|licen[cs]e|creative ?commons|\bcc[- ]?(?:by|0)\b|public domain"
    r'|" by \w'
)
_WORK = re.compile(r"(?i)(?:name|title|source|\w*link):|downloaded from")
# A program's notice of itself says nothing of the model.
_PROGRAM = re.compile(
    r"(?i)export|guruware|open3d|vcglib|meshlab|blender(?!\w)(?:3d| ?v?\d)|cloudcompare"
    r"|matlab|rply|assimp|wings ?3d"
)
_NOBODY = ("Anonymous", "Blender User")
_MOST, _LONGEST = 100, 2000


def tidy(lines: Iterable[object]) -> tuple[str, ...]:
    """Each distinct text as one printable line."""
    texts = (line[:_LONGEST] for line in lines if isinstance(line, str))
    printable = (
        "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text) for text in texts
    )
    return tuple(dict.fromkeys(filter(None, (" ".join(text.split()) for text in printable))))[:_MOST]


def as_comments(credits: Iterable[str]) -> list[str]:
    return [_PREFIX + credit for credit in tidy(credits)]


def in_comments(comments: list[str]) -> list[str]:
    """Those that `as_comments` made, or else the comments that speak of an author or a licence, as one."""
    ours = [line.removeprefix(_PREFIX) for line in comments if line.startswith(_PREFIX)]
    comments = [line[:_LONGEST] for line in comments]
    return ours or [
        "; ".join(line for line in comments if _NOTICE.search(line) and not _PROGRAM.search(line))
    ]


def in_licence(text: str) -> list[str]:
    """What the top of a licence file says of the work, its author and its terms, as one."""
    lines = [line.strip("*#-= \t") for line in text.splitlines()]
    lines = [line for line in lines if line and not (line.isupper() and line[-1] == ":") and line[-1] != "|"]
    lines = "\n".join(lines).replace(":\n", ": ").split("\n")[:10]  # A value may stand below its label.
    return ["; ".join(dict.fromkeys(line for line in lines if _NOTICE.search(line) or _WORK.match(line)))]


def in_fields(fields: Mapping[str, Any]) -> list[str]:
    """Those in a file's metadata, under the names that glTF, XMP, COLLADA, 3MF, FBX and USD use."""
    known = {
        name.lower().removeprefix("dc:"): value.strip()
        for name, value in fields.items()
        if isinstance(value, str) and value.strip() not in _NOBODY
    }

    def first(*names: str) -> str:
        return next((known[name] for name in names if known.get(name)), "")

    author, title = first("author", "creator", "designer"), first("title")
    licence = first("license", "licence", "licenseterms", "rights")
    lines = first("copyright").splitlines()
    if not author and not licence:
        return lines
    work = " ".join(filter(None, (title and f'"{title}"', author and f"by {author}")))
    return [", ".join(filter(None, (work, licence, first("source"), *lines)))]
