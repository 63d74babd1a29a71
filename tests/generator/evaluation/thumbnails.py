"""A backbone that needs no weights: a picture's mean colour in each quarter."""

import numpy as np

from generator.evaluation.backbones import Backbone


def _quarters(pictures):
    count, height, width, _ = pictures.shape
    parts = pictures.reshape(count, 2, height // 2, 2, width // 2, 3)[:, :, ::4, :, ::4]
    return parts.mean(axis=(2, 4), dtype=np.float32).reshape(count, -1)


THUMBNAILS = Backbone("thumbnails", _quarters)
