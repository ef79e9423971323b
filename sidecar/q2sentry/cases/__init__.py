"""What happens after a flag: cases, the admin's decisions, kicks, and their store."""
