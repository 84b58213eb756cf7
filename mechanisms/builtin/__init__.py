"""The bundled mechanisms, one to a file. A file added here is found by its `kind`."""
