from .adapters import as_classifier as as_classifier
from .experiment import IncompleteRun as IncompleteRun
from .loading import load_protocol as load_protocol
from .runner import run_protocol as run_protocol
from .schema import Protocol as Protocol
