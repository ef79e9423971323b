"""Fits the movement model, its second opinion and the aim model."""
