"""From boundaries to tables, fitted values and plots."""
