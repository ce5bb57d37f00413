"""The commands besides `generate` and `check`, and the hook for PyInstaller."""
