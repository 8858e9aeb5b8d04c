"""Thousands of kills in a few minutes. See ../README.md."""
