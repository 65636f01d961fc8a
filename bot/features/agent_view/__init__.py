"""Shows a platform's own sign of work on the threads where a run is active."""
