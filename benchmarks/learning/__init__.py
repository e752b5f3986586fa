"""Plays a reviewer through the real server, and measures what the site learns."""
