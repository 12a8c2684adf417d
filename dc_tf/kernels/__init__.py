"""What exists only for speed: fused stretches, written-out gradients, bit grids and traced graphs."""

from typing import Any

Tensor = Any  # Of whichever backend Keras has.
