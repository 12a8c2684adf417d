"""What the photo networks are shown of a crop and what they answer, alike in training and in use."""

import numpy as np
from PIL import Image

from dc_tf.hierarchy.backbone import PATCH

COMPONENTS = 256  # Of the backbone's features of a patch.
DETAIL = 6  # Pixels to a patch's side, of the crop itself.
PIXELS = 4  # To a patch's side, of the subject's outline and depth.
AZIMUTHS = np.arange(36, dtype=np.float32) * np.float32(np.pi / 18)  # That a camera is chosen among.


def detail_of(crop: np.ndarray) -> np.ndarray:
    """uint8 [D,D,3]: the crop, as small as the networks take it beside the backbone's features."""
    side = len(crop) // PATCH * DETAIL
    return np.asarray(Image.fromarray(crop).resize((side, side), Image.Resampling.HAMMING))
