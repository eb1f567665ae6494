"""The ``lfp`` command."""
