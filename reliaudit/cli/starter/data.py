"""The cases. Replace these two functions with your own.

The digits are from "Optical Recognition of Handwritten Digits" (Alpaydin and Kaynak, UCI Machine Learning
Repository), as bundled with scikit-learn.
"""

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits

import reliaudit as ra


def clean() -> ra.Cases:
    """The source: three digits in four, as they were scanned."""
    digits = load_digits()
    rows = np.flatnonzero(np.arange(len(digits.target)) % 4 != 0)
    # If several rows come from one person, pass groups= too, so that nobody is both trained and tested on.
    return ra.Cases(inputs=digits.data[rows], labels=digits.target[rows], ids=rows)


def degraded(blur: float = 0.6, noise: float = 2.0) -> ra.Cases:
    """The target: a blurred and noisy copy of the other digits, which the model never sees in training."""
    digits = load_digits()
    rows = np.flatnonzero(np.arange(len(digits.target)) % 4 == 0)
    images = gaussian_filter(digits.images[rows], sigma=(0, blur, blur))
    images += np.random.default_rng(0).normal(scale=noise, size=images.shape)
    return ra.Cases(
        inputs=images.clip(0, 16).reshape(len(rows), -1),
        labels=digits.target[rows],
        ids=rows,
        synthetic=True,
        notes=("The target is synthetic: real digits, blurred and made noisy by data.py.",),
    )
