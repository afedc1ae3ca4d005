"""NumPy's protocols, other libraries' arrays and DLPack."""
