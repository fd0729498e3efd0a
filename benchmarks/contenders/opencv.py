"""Albumentations. It works an image at a time, so one core's rate is multiplied by the cores."""

import os

import numpy as np
from contest import calls_a_second, noise


def albumentations(shapes: list[list[int]]) -> list[float]:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import cv2
    from albumentations import Affine, Compose, HorizontalFlip

    cv2.setNumThreads(0)
    zoom = Affine((0.7, 1.3), keep_ratio=True, border_mode=cv2.BORDER_REFLECT, p=1)
    both = Compose([HorizontalFlip(), zoom])

    def rate(images: np.ndarray) -> float:
        return len(images) * calls_a_second(
            lambda: np.array([both(image=image)["image"] for image in images], np.float32)
        )

    return [(os.cpu_count() or 1) * rate(noise(*shape)) for shape in shapes]
