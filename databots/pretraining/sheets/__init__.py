"""Generated sheets, with their true ranges and roles."""
