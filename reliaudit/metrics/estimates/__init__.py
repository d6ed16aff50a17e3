"""The metrics with their intervals, each as a function of `Outcomes`."""
