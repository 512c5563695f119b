"""The built-in analyses, one TOML file each."""
