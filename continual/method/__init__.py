"""The numerical side: buffers, strategies, updates, the gate and transfer. It needs no Django."""
