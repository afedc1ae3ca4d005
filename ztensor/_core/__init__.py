"""Tensor, Spec, the levels of transforms, trees and the op record."""
