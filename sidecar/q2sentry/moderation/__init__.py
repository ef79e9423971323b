"""Cases, bans and the allowlist, and the policy that turns findings into actions. No I/O."""
