"""Device descriptions and occupancy."""
