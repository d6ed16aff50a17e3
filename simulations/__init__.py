"""Seeded simulations of reliaudit's statistical promises, on synthetic patients whose truth is known."""
