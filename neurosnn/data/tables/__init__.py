"""Tables: from a file's rows to cells, and from cells to columns of numbers or categories."""
