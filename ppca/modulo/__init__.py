"""Software pipelining of counted loops, by modulo scheduling."""
