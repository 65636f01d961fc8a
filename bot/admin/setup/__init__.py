"""Setting Roost up and checking it: `roost init` and `roost doctor`."""
