"""A method and a dataset to learn from. `bench plugin new` starts from the method."""
