"""What the commands other than the build do."""
