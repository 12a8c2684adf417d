"""What exists only for speed: fused stretches, written-out gradients, bit grids and traced graphs."""

from typing import Any

import keras

Tensor = Any  # Of whichever backend Keras has.
# For batch norms. JAX refuses the option, and needs none: a mean there is already over every device.
SYNCHRONIZED = keras.backend.backend() == "tensorflow"
