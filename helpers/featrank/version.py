"""The release number. It is part of every fingerprint, so a new release recomputes stored results."""

__version__ = "0.3.1"
