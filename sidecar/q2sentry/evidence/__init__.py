"""What is shown to back a finding up: its parts, how sure we are, and clips. No I/O."""
