"""`python -m q2sentry.hits` is the first release's name for `q2sentry four-players`."""

from q2sentry.cli import main

if __name__ == "__main__":
    main("four-players")
