"""Results as people read them: sentences, figures, tables and pages."""
