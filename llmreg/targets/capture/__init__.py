"""An application's own model calls: taken on loopback, sent through the broker, and kept as the sample's steps."""
