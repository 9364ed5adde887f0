"""Pictures of what the critic believes."""
