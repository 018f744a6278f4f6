"""The long-running processes of a node, and the supervisor that keeps them running."""
