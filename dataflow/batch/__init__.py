"""Work on whole code bases: find the files, and share the work among processes or a cluster."""
