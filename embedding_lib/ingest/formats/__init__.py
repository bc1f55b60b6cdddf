"""One module for each format of input file. `registry.py` lists them."""
