"""The middle of the live path: records become players, and samples become findings. No I/O."""
