"""What C cannot say about a library: TOML to checked keys, roles and expression trees."""
