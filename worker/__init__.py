"""The Celery app: thin tasks that call the other apps' operations, and their schedule."""
