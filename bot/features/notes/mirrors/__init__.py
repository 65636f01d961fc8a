"""The note as it shows in chat: a canvas or a pinned post."""
