"""Drive, as the Generate tab and the kiosk both show it."""
