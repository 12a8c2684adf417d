"""Draws a square photograph beside what was seen in it, and three levels of its tree.

usage: python experiments/tree_levels.py PHOTO OUT.png
"""

import sys

from PIL import Image

import dc_tf
from dc_tf.render import drawing


def main(photo: str, out: str) -> None:
    tree = dc_tf.load("object-tree").from_image(photo)
    depths = (1, 3, tree.depth)
    row = [Image.open(photo).convert("RGB"), Image.fromarray(tree.seen), *map(tree.figure, depths)]
    titles = ["photograph", tree.note, *(f"{len(tree.level(depth))} primitives" for depth in depths)]
    drawing.save_png(drawing.sheet([row], column_titles=titles, size=200), out)


if __name__ == "__main__":
    main(*sys.argv[1:])
