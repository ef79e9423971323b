"""HTTP: the API, the metrics and the pages."""
