"""The one-page illustrated guide."""
