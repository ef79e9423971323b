"""A job for `in_parallel`. Workers can import it from here, and not from a test file."""

import time


def endless(item, report):
    report(0.5)
    time.sleep(600)
