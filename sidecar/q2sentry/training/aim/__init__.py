"""Learns and measures the aim model. models/aim.md describes both."""
