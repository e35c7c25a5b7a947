"""What builds the manual's site and keeps its examples true. See docs/contributing.md."""
