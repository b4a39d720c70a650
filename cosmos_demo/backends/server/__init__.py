"""Models behind an HTTP server, which need no weights here."""
