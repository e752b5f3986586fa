"""Reading a slide: the queue, leases, labels and undo."""
