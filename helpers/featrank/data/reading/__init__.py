"""Finding the header and the cells of a table, whatever its format."""
