"""What a study will take, worked out before anything is spent."""
