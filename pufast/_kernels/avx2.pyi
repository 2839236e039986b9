table: object  # a capsule of function pointers
width: int  # of a vector, in doubles
