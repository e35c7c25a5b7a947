"""Making one kernel serve a step that it could not as written."""
