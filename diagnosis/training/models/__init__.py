"""The trainable networks, their losses and their export."""
