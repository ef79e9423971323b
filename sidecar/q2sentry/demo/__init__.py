"""`q2sentry demo`: a short tour, with no game data."""
