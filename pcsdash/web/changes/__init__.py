"""The pages of changes: the list, the preview and progress, and the buttons."""
