"""From noise to video: the schedule, guidance and windows."""
