"""Each view asks the services, and returns the values for its template."""
