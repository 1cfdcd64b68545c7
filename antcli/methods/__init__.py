"""One folder for each method. Methods do not import each other."""
