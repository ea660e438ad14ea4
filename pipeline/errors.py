"""The failures that are the input's or the environment's fault, not the program's."""


class CacheleakError(Exception):
    """The job cannot go on. The message says what, where and what to do, and never quotes prompt text."""


class BadRecord(Exception):
    """One record cannot be read. The message is the cause; whoever catches it adds the file and line."""
