"""Errors whose message is written for the user: it names the cause and the remedy."""

from lf_perception.redaction import redact_secrets


class LfpError(Exception):
    """Base of every error that the command line and the nodes show without a traceback. Credentials are redacted."""

    def __init__(self, message: str) -> None:
        super().__init__(redact_secrets(message))


class InputError(LfpError, ValueError):
    """An argument, image or file cannot be used as given."""


class OutputError(LfpError):
    """An output file cannot be written."""


class BackendError(LfpError, RuntimeError):
    """A backend is missing, cannot build a network, or computes wrong numbers."""
