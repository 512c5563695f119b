"""The machines that code is allocated for."""
