"""What fewer steps cost Integrated Gradients. Downloads ResNet-18: python -m benchmarks.integration_steps"""

import numpy as np
import timm
from sklearn.datasets import load_sample_images

import reliaudit_torch as rt
from reliaudit.explanations import measure_stability

_STEPS = (8, 16, 32, 128)


def main() -> None:
    """Print the steps, the completeness gap, and the ESS against the map from the most steps."""
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    photos = np.array(load_sample_images().images)[:, :384:3, ::3]
    subject = rt.explainable(model, np.concatenate([photos[:, :, :128], photos[:, :, -128:]]))
    runs = [measure_stability(subject, rt.IntegratedGradients(steps=n), perturbations={}) for n in _STEPS]
    for steps, run in zip(_STEPS, runs, strict=True):
        gap, ess = run.diagnostics["completeness_gap"].mean(), run.against(runs[-1].clean).mean()
        print(f"{steps:4} {gap:5.2f} {ess:6.3f}")


if __name__ == "__main__":
    main()
