/* ztensor: tensor kernels and gradient kernels for which size zero is an ordinary size.
 *
 * The caller owns all memory and describes it with strided views. A call has two steps: an
 * `_infer` function gives the result's dtype and shape without reading data, and the op writes
 * into a view of that shape. Outputs may overlap inputs. A call that is refused returns a status,
 * leaves its reason in zt_last_error() and has written nothing. Any thread may call at any time.
 */
#ifndef ZTENSOR_H
#define ZTENSOR_H

#define ZT_VERSION "0.2.0"

#include "ztensor/cpu.h"
#include "ztensor/elementwise.h"
#include "ztensor/indexing.h"
#include "ztensor/linalg.h"
#include "ztensor/matrices.h"
#include "ztensor/nn.h"
#include "ztensor/program.h"
#include "ztensor/recurrence.h"
#include "ztensor/reductions.h"
#include "ztensor/shapes.h"
#include "ztensor/types.h"

#endif
