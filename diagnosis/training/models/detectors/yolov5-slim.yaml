# YOLOv5n cut down for objects of one known size: it stops at a sixteenth of the picture and has
# one head. That leaves under a third of the arithmetic.
nc: 1
reg_max: 8
activation: torch.nn.ReLU()

backbone:
  # from, repeats, module, arguments
  - [-1, 1, Conv, [16, 4, 2, 1]]
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, C3, [32]]
  - [-1, 1, Conv, [64, 3, 2]]
  - [-1, 2, C3, [64]]
  - [-1, 1, Conv, [96, 3, 2]]
  - [-1, 2, C3, [96]]

head:
  - [-1, 1, Conv, [64, 1, 1]]
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 4], 1, Concat, [1]]
  - [-1, 1, C3, [64, False]]
  - [-1, 1, Conv, [32, 1, 1]]
  - [[-1], 1, Detect, [nc]]
