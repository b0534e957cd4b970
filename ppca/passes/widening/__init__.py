"""Run the trips of a scalar loop in the lanes of vectors. Each column of a vector is packed as a word would be."""
