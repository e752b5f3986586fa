"""Catching up from the paper register: past requests and their results, under one signature."""
