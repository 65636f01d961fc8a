"""From what a platform tells to rows: committed first, acknowledged after."""
