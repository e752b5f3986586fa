"""Names for the array shapes that the numerical code passes around."""

from typing import Any

from numpy.typing import NDArray

# Height x width x 3, RGB, 8 bits. OpenCV's own stubs cannot carry the element type.
Pixels = NDArray[Any]
# One row of x0, y0, x1, y1 for each object.
Boxes = NDArray[Any]
Array = NDArray[Any]
