"""The running sidecar: wires the stages together, and owns the sockets, files and timers."""
