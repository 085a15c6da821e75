"""What threadline can do, as functions that neither read options nor print."""
