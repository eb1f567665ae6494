"""Removal of credentials from text that is logged, published or shared."""

import re

_MASK = "***"
_SECRET_NAME = (
    r"(?:pw|pwd|pass|password|passwd|passphrase|secret|token|key|auth|credentials?|headers|cookies|streamid|user-id)"
)
_SUBSTITUTIONS = (
    # A URL's user information. An unescaped password may contain '@', '/' or, inside quotes, a space.
    (re.compile(r"://(?:(?:[^\s/@]*:[^/@\n]*@)(?:\S*@)?|\S*@)"), f"://{_MASK}@"),
    # A URL from its query, from the first path segment that has a '=', or from one that looks like a token.
    (re.compile(r"(://[^\s?\"']*?[/?])(?:(?<=\?)|[^\s/=?\"']*=|[\w-]{16,})[^\s\"']*"), rf"\1{_MASK}"),
    # A GStreamer property such as user-pw, with a quoted or a bare value.
    (
        re.compile(rf"""({_SECRET_NAME}\s*=\s*)(?:"(?:\\.|[^"\\])*"|'[^']*'|(?:\\.|\S)+)""", re.IGNORECASE),
        rf"\1{_MASK}",
    ),
)


def redact_secrets(text: str) -> str:
    """Return ``text`` with the credentials of its URLs and GStreamer properties replaced by ``***``."""
    for pattern, replacement in _SUBSTITUTIONS:
        text = pattern.sub(replacement, text)
    return text
