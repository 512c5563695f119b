"""Reports on allocations: tables, pictures and pages."""
