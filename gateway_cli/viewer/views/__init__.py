"""Each view asks the services, and names the template that shows their answer."""
