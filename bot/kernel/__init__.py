"""What a feature is written against: `Roost`, `Feature`, commands, tools, jobs and posts."""
