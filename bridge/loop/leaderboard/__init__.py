"""Runs an agent file that was written for CARLA's leaderboard, whether that is installed or not."""
