# Can a digit reader that was trained on clean scans be trusted on a worse scanner?
# Run it with: reliaudit run protocol.yaml
name: digits
seeds: [0] # add more to see how much of each figure is luck

# `data:clean` is the function `clean` in data.py. Its other keys are that function's arguments.
source: data:clean
targets:
  worse_scanner: {name: "data:degraded", blur: 0.6, noise: 2.0}

# Shares of the source. The model learns from `train`; the audit fits and tests its policy on the rest.
partitions: {train: 0.4, calibration: 0.15, conformal: 0.15, threshold: 0.1, test: 0.2}

classifier: {name: "model:build", C: 0.1}

policy:
  alpha: 0.1 # a prediction set may miss the true digit 10% of the time

# With requirements there is a verdict, and the exit code is 1 unless all of them pass.
# require: ["accuracy>=0.9", "coverage>=0.85"]

closing_note: "Next: put your cases in data.py and your model in model.py, then run the protocol again."
