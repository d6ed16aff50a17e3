"""Reading predictions and other tables as people save them, and writing tables."""

from reliaudit.io.account import Reading
from reliaudit.io.files import (
    check_attributes,
    read,
    read_any,
    read_batches,
    read_multilabel,
    read_predictions,
)
from reliaudit.io.tables import read_table
from reliaudit.io.writing import write_csv
from reliaudit.settings import ReadOptions

__all__ = [
    "ReadOptions",
    "Reading",
    "check_attributes",
    "read",
    "read_any",
    "read_batches",
    "read_multilabel",
    "read_predictions",
    "read_table",
    "write_csv",
]
