"""Software pipelining of counted loops."""
