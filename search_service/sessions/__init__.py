"""Lists sessions and reads them."""
