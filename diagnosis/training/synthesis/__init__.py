"""Makes training images by drawing objects, and by moving real ones between fields."""
