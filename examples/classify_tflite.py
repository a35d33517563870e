"""Classifies a photo with a quantized TFLite model, such as MobileNet.

pip install -e ".[tflite]" pillow
python examples/classify_tflite.py mobilenet_v2_1.0_224_quant.tflite photo.jpg [labels.txt]
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import tinyiree


def read_photo(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """The middle of the photo, upright, as the stored integers that the model takes."""
    if len(shape) != 4 or shape[0] != 1 or shape[3] not in (1, 3) or dtype not in ("u1", "i1"):
        raise tinyiree.Error(f"the model takes {dtype}{list(shape)}, which is no quantized image")
    _, height, width, colours = shape
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image).convert("RGB" if colours == 3 else "L")
    pixels = np.asarray(ImageOps.fit(upright, (width, height)), np.int16).reshape(shape)
    # A converter spreads black to white over the whole type: 0 to 255, or -128 to 127.
    return (pixels + np.iinfo(dtype).min).astype(dtype)


def main(model: Path, photo: Path, labels: Path | None) -> None:
    names = labels.read_text(encoding="utf-8-sig").splitlines() if labels else []
    image = tinyiree.from_tflite(model)["main"].body.arguments[0]
    pixels = read_photo(photo, image.shape, image.dtype)

    results = tinyiree.compile(model)(pixels)  # given the path, a second run skips the passes

    # Stored integers rise with the numbers that they stand for, so they rank the classes alike.
    scores = (results[0] if isinstance(results, tuple) else results).ravel()
    if labels and len(names) != len(scores):
        raise tinyiree.Error(f"the model has {len(scores)} classes, and {labels} has {len(names)}")
    for best in np.argsort(-scores.astype(float), kind="stable")[:5]:
        print(f"{scores[best]:5}  {names[best] if names else f'class {best}'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Prints the five best scores and their classes.")
    parser.add_argument("model", type=Path)
    parser.add_argument("photo", type=Path)
    parser.add_argument("labels", type=Path, nargs="?", help="the classes' names, one on each line")
    try:
        main(**vars(parser.parse_args()))
    except (tinyiree.Error, OSError, UnicodeError) as error:
        raise SystemExit(str(error)) from None
