import signal

import pytest


@pytest.fixture(autouse=True)
def heed_ctrl_c():
    """A test runner that was started in the background ignores Ctrl-C, and some tests press it."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)
