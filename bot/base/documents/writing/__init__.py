"""Makes files from Markdown. Each writer is called through `sandbox.run`, like the readers."""
