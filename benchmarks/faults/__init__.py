"""The fault run: a lab's work goes on while its processes are killed and its disk fills."""
