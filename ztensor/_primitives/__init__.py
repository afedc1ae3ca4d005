"""One module a family of ops, with each op's rules, notes and NumPy names."""
