"""Reading times, durations and schedules as people write them."""
