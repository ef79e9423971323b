"""The detectors, the protocol that they share, and the registry that lists them."""
