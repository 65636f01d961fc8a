"""The former name of `directory`, kept until `setup` imports that."""

from platforms.slack.directory import Directory as Workspace
from platforms.slack.directory import display_name

__all__ = ["Workspace", "display_name"]
