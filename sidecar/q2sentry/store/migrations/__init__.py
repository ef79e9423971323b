"""Every older format, and how it becomes today's."""
