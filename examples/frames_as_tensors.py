"""Takes the frames of a camera or a file as torch tensors, which never leave the GPU.

python frames_as_tensors.py URI
"""

import sys

import cudavision


def main(uri: str) -> None:
    try:
        for frame in cudavision.watch(uri):
            rgb = frame.tensor()
            red, green, blue = rgb.float().mean((1, 2)).tolist()
            print(f"{list(rgb.shape)} on {rgb.device}: RGB {red:.0f} {green:.0f} {blue:.0f}")
    except cudavision.CudavisionError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
