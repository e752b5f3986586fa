"""The main job where labs run it. Only `make test-windows` and its like collect these."""
