"""What a plugin needs to register its components, and the registry that finds them."""

from reliaudit.plugins.hookspecs import Register, hookimpl
from reliaudit.plugins.registry import Registry

__all__ = ["Register", "Registry", "hookimpl"]
