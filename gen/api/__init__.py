"""API records (`api.json`): reading, comparing and explaining them."""
