"""The standard's extension for linear algebra."""

from .. import _ops as _zt
from .. import linalg as _linalg
from ._adapting import giving_tensors as _adapted

cholesky = _adapted(_linalg.cholesky, __name__)
cross = _adapted(_linalg.cross, __name__)
det = _adapted(_linalg.det, __name__)
diagonal = _adapted(_linalg.diagonal, __name__)
eig = _adapted(_linalg.eig, __name__)
eigh = _adapted(_linalg.eigh, __name__)
eigvals = _adapted(_linalg.eigvals, __name__)
eigvalsh = _adapted(_linalg.eigvalsh, __name__)
inv = _adapted(_linalg.inv, __name__)
matmul = _adapted(_zt.matmul, __name__)
matrix_norm = _adapted(_linalg.matrix_norm, __name__)
matrix_power = _adapted(_linalg.matrix_power, __name__)
matrix_rank = _adapted(_linalg.matrix_rank, __name__)
matrix_transpose = _adapted(_linalg.matrix_transpose, __name__)
outer = _adapted(_linalg.outer, __name__)
pinv = _adapted(_linalg.pinv, __name__)
qr = _adapted(_linalg.qr, __name__)
slogdet = _adapted(_linalg.slogdet, __name__)
solve = _adapted(_linalg.solve, __name__)
svd = _adapted(_linalg.svd, __name__)
svdvals = _adapted(_linalg.svdvals, __name__)
tensordot = _adapted(_zt.tensordot, __name__)
trace = _adapted(_linalg.trace, __name__)
vecdot = _adapted(_linalg.vecdot, __name__)
vector_norm = _adapted(_linalg.vector_norm, __name__)
