"""`python -m q2sentry.aim` is the first release's name for `q2sentry aim`."""

from q2sentry.cli import main

if __name__ == "__main__":
    main("aim")
