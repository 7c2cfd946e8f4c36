"""From a table as people save it to the arrays that models see."""
