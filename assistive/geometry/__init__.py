"""Point clouds and oriented boxes."""
