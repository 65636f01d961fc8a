"""Skills: playbooks in the SKILL.md format, from folders or saved in chat."""
