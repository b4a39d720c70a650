"""One adapter for each reasoner architecture. A family's catalog row names its file."""
