# Three classes that are easy to tell apart.
data: sklearn:iris
