"""What the commands do, from predictions to a result: fit a policy or take one, then evaluate."""
