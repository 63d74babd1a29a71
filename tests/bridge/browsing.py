"""What the tests in a real browser share."""

import cv2
import numpy as np


def pixels(locator):
    return cv2.imdecode(np.frombuffer(locator.screenshot(), np.uint8), cv2.IMREAD_COLOR)[..., ::-1].astype(int)
