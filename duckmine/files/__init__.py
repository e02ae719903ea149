"""Files as people save them: the reader that Python and the shell share, and writing a file whole."""
