"""What every audit starts from: cases, a model's predictions on them, labels and weights."""
