from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real images and predictions, which lies beside the checkout and is no part of it."""
    folder = Path(__file__).resolve().parents[1] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder
