"""Speed, each figure as a ratio to a yardstick from the same run."""
