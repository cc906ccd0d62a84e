"""Tables of finished results. Nothing here opens a dataset or a model."""
