"""The commands by which an owner blocks and unblocks people."""
