"""Reports: JSON, tables, pictures and pages."""
