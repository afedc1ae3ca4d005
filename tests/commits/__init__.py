"""The cases of the five PaddlePaddle commits that the library starts from."""
