"""What people can ask of Roost itself, by slash command, text command or button."""
