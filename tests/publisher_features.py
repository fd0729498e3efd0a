"""Writes publisher_features.npz with each publisher's own code: PyTorch, Transformers and timm."""

from pathlib import Path

import numpy as np
from PIL import Image

FILE = Path(__file__).with_suffix(".npz")


def probe():
    """Smaller than any backbone's input, so that the resize is checked too."""
    blobs = np.random.default_rng(0).integers(40, 216, (12, 12, 3), np.uint8)
    return Image.fromarray(blobs).resize((96, 96), Image.Resampling.BILINEAR)


def main():
    import timm
    import torch
    from transformers import AutoImageProcessor, AutoModel

    found, image = {}, probe().resize((224, 224), Image.Resampling.BICUBIC)
    with torch.no_grad():
        name = "facebook/dinov2-small"
        inputs = AutoImageProcessor.from_pretrained(name)(
            image, do_resize=False, do_center_crop=False, return_tensors="pt"
        )
        tokens = AutoModel.from_pretrained(name)(**inputs).last_hidden_state[0]
        found[name] = torch.cat([tokens[0], tokens.mean(0)])
        for name in ("timm/resnet18.a1_in1k", "timm/efficientnet_b0.ra_in1k"):
            model = timm.create_model(f"hf_hub:{name}", pretrained=True, num_classes=0).eval()
            config = timm.data.resolve_model_data_config(model) | {"crop_pct": 1.0}
            found[name] = model(timm.data.create_transform(**config)(image)[None])[0]
    np.savez(FILE, **{name: vector.numpy().astype(np.float16) for name, vector in found.items()})


if __name__ == "__main__":
    main()
