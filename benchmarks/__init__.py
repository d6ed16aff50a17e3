"""Time reliaudit beside its peers: ``python -m benchmarks --help``."""
