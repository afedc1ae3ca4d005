"""Other libraries' arrays: elementwise ops keep their types, and the rest read them as ndarrays."""
