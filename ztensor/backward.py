"""Each op's gradient kernel: `backward.op(dout, *arguments)` for `op(*arguments)`.

`dout` is the gradient of the op's result and broadcasts to its shape. The answer is one array for
an op with one operand and a tuple for several; `wrt=i` computes operand i's alone.
"""

from ._namespaces import export as _export

_export(__name__, globals(), "_composites", "nn")
