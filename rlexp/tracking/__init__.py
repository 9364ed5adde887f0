"""Where results go besides the run folder: the console, W&B and video files."""
