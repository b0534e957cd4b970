"""What a build tells the programmer."""
