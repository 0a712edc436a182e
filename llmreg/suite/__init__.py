"""YAML and data files -> a typed, validated suite. Every error carries its file and line."""
